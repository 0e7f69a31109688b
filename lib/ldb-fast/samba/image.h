/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Reading a shared object as the loader has mapped it into this process. Each
 * function takes any address inside the object.
 */
#ifndef LDB_FAST_SAMBA_IMAGE_H
#define LDB_FAST_SAMBA_IMAGE_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Continues a hash with all that the linker made of the object. False if its
 * file can't be read.
 *
 * Code, constants and the build id are read from memory, since an upgrade may
 * have replaced the file. The id is not enough: a file may have none, or have
 * been patched. Writable data has changed in memory, and is read from the file.
 * If that was replaced, the hash is at worst that of no build at all.
 */
bool fast_image_hash(const void *address, uint64_t *hash);

/* The rest of the first symbol version that starts with prefix, or NULL. */
const char *fast_image_version(const void *address, const char *prefix);

/* A symbol of the object, or of one that it needs. NULL if there is none. */
void *fast_image_symbol(const void *address, const char *name);

#endif
