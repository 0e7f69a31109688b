/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A fingerprint of what a loaded shared object does: its code, its constants,
 * its tables and the names that it imports.
 *
 * It is taken from memory, since an upgrade may have replaced the file. It
 * leaves out what changes in every release: the build id, symbol versions and
 * ldb's version number. A symbol's version also decides its place in the PLT
 * and the GOT, so on x86-64 each reference to one counts by the symbol's name.
 * Elsewhere a new release may get a new fingerprint, which errs on the safe
 * side.
 */
#ifndef LDB_FAST_SAMBA_FINGERPRINT_H
#define LDB_FAST_SAMBA_FINGERPRINT_H

#include <stdint.h>

/* Of the object that holds address. 0 if there is none, or no memory. */
uint64_t fast_fingerprint(const void *address, const char *ldb_version);

#endif
