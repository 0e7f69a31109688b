/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The redaction callback, for a search that has come through aclread. */
#ifndef LDB_FAST_ACCESS_REDACT_H
#define LDB_FAST_ACCESS_REDACT_H

#include "ldb-fast/samba/oids.h"
#include "ldb-fast/session/file.h"

enum fast_redaction {
	FAST_REDACTION_NONE,
	FAST_REDACTION_ACLREAD,
	FAST_REDACTION_UNKNOWN /* a callback that we have not read */
};

enum fast_redaction fast_redaction_of(const struct fast_session *session,
				      struct ldb_request *req);

/*
 * Asks about the attributes, and sets in *hidden the bits of those that the
 * caller may not read. False on any error.
 */
bool fast_redact(struct ldb_request *req, const struct fast_row *row,
		 const struct fast_name *attrs, unsigned count,
		 uint64_t *hidden);

#endif
