/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What is copied from Samba's aclread, and holds only for code we have read. */
#ifndef LDB_FAST_SAMBA_ACLREAD_H
#define LDB_FAST_SAMBA_ACLREAD_H

#include <ldb.h>

/*
 * Whether anyone may test this term. The exemption is lost if another term
 * names the same attribute, since aclread marks attributes, not terms.
 */
bool fast_aclread_exempts(enum ldb_parse_op operation, const char *attribute);

#endif
