/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Reading a shared object as the loader has mapped it into this process. */
#ifndef LDB_FAST_SAMBA_IMAGE_H
#define LDB_FAST_SAMBA_IMAGE_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fast_image {
	const char *base; /* what the object's own addresses are relative to */
	const char *path;
	const ElfW(Phdr) * segments;
	size_t count;
};

/* Finds the object that holds an address. Its fields last while it is loaded.
 */
bool fast_image_of(const void *address, struct fast_image *image);

/*
 * Continues a hash with all that the linker made of the object. False if its
 * file can't be read.
 *
 * Code, constants and the build id are read from memory, since an upgrade may
 * have replaced the file. The id is not enough: a file may have none, or have
 * been patched. Writable data has changed in memory, and is read from the file.
 * If that was replaced, the hash is at worst that of no build at all.
 */
bool fast_image_hash(const struct fast_image *image, uint64_t *hash);

/* The rest of the first symbol version that starts with prefix, or NULL. */
const char *fast_image_version(const struct fast_image *image,
			       const char *prefix);

/* A symbol of the object, or of one that it needs. NULL if there is none. */
void *fast_image_symbol(const struct fast_image *image, const char *name);

#endif
