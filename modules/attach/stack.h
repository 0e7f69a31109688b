/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Builds the chain of modules, and splices the upper ones into Samba's. */
#ifndef LDB_FAST_MODULES_ATTACH_STACK_H
#define LDB_FAST_MODULES_ATTACH_STACK_H

#include "ldb-fast/session/session.h"

/* Call it once, before any other. */
void fast_stack_prepare(void);

/* Stacks a backend's modules on stock's. NULL leaves stock as it was. */
struct ldb_module *fast_stack_backend(struct fast_session *session,
				      struct ldb_module *stock,
				      const char *path, bool is_tdb);

#endif
