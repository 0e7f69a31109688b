/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The modules that Samba stacks on a DC's database. */
#ifndef LDB_FAST_SAMBA_STACK_H
#define LDB_FAST_SAMBA_STACK_H

#include "ldb-fast/samba/libldb.h"

/*
 * Whether the chain from head to just above end is one whose source we have
 * read. Modules that bypass one of Samba's, and the deferred lock, stay out of
 * any other.
 */
bool fast_stack_is_known(struct ldb_module *head, const struct ldb_module *end);

#endif
