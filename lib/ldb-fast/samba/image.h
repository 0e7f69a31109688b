/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Reading a shared object as the loader has mapped it into this process. */
#ifndef LDB_FAST_SAMBA_IMAGE_H
#define LDB_FAST_SAMBA_IMAGE_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct fast_image {
	const char *base; /* what the object's own addresses are relative to */
	const char *path;
	const ElfW(Phdr) * segments;
	size_t count;
};

/* Finds the object that holds an address. Its fields last while it is loaded.
 */
bool fast_image_of(const void *address, struct fast_image *image);

/* The number in an entry of the dynamic section, or 0 if there is none. */
size_t fast_image_number(const struct fast_image *image, long tag);

/* The table that an entry of the dynamic section points to, or NULL. */
const void *fast_image_table(const struct fast_image *image, long tag);

/* The rest of the first symbol version that starts with prefix, or NULL. */
const char *fast_image_version(const struct fast_image *image,
			       const char *prefix);

/* A symbol of the object, or of one that it needs. NULL if there is none. */
void *fast_image_symbol(const struct fast_image *image, const char *name);

#endif
