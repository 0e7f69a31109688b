/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Asks Samba's aclread for its verdicts.
 *
 * A probe is a search that is sent to aclread and caught by the tap, our module
 * just below it. Made-up entries are then sent up in reply, and what comes out
 * above aclread is its verdict. So no rule of access is written here.
 */
#ifndef LDB_FAST_ACCESS_PROBE_H
#define LDB_FAST_ACCESS_PROBE_H

#include "ldb-fast/session/file.h"

/*
 * The probe is a child of mem_ctx, and takes its time limit from req. sd_flags
 * is the request's descriptor control, or NULL. NULL on failure.
 */
struct fast_probe *fast_probe_new(TALLOC_CTX *mem_ctx,
				  struct fast_session *session,
				  struct ldb_request *req,
				  struct ldb_control *sd_flags);

/* False if aclread checks nothing for this session. */
bool fast_probe_is_restricted(const struct fast_probe *probe);

/*
 * Asks about the names whose bits are set in asked, and sets in *unreadable
 * those that the caller may not read. Like the next, false on any failure.
 */
bool fast_probe_attributes(struct fast_probe *probe, const struct fast_row *row,
			   const char *const *names, uint64_t asked,
			   uint64_t *unreadable);

/* Sets *own if aclread looked at the entry itself, and not just its parent. */
bool fast_probe_visible(struct fast_probe *probe, const struct fast_row *row,
			bool *visible, bool *own);

/* The tap gives it each search. True if the search must go no further. */
bool fast_probe_catch(struct fast_probe *probe, struct ldb_request *req);

#endif
