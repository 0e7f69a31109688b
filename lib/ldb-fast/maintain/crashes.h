/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Acts on the deaths that fault/watch.h finds. */
#ifndef LDB_FAST_MAINTAIN_CRASHES_H
#define LDB_FAST_MAINTAIN_CRASHES_H

#include "ldb-fast/session/file.h"

/*
 * After any death it reads the stores through, in a child, and has them rebuilt
 * if they are damaged. A server's death may also switch ldb-fast off.
 */
void fast_crashes_notice(struct fast_session *session);

#endif
