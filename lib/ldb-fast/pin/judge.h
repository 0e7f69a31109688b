/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Whether a store may be used. It only looks: maintain/ acts on the answer. */
#ifndef LDB_FAST_PIN_JUDGE_H
#define LDB_FAST_PIN_JUDGE_H

#include "ldb-fast/session/file.h"

/*
 * Whether the open store, whose header is meta, mirrors the file with this
 * stamp and suits this context. modified is the file's time, or 0 to read it
 * if it is needed.
 */
enum fast_state fast_judge_store(struct fast_file *file,
				 const struct fast_meta *meta,
				 const struct fast_stamp *stamp,
				 uint64_t modified);

#endif
