/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/image.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "ldb-fast/util/bytes.h"

struct image {
	const char *base; /* what the object's own addresses are relative to */
	const struct link_map *map;
	const ElfW(Phdr) * segments;
	size_t count;
};

/* A shared object starts at its own address 0, with its ELF header. */
static bool find(const void *address, struct image *image)
{
	const ElfW(Ehdr) *header = NULL;
	Dl_info info;

	if (dladdr1(address, &info, (void **)&image->map, RTLD_DL_LINKMAP) ==
	    0) {
		return false;
	}
	header = info.dli_fbase;
	image->base = info.dli_fbase;
	image->segments = (const void *)(image->base + header->e_phoff);
	image->count = header->e_phnum;
	return image->map->l_addr == (ElfW(Addr))header;
}

static bool hash_from_file(const char *path, const ElfW(Phdr) * segment,
			   uint64_t *hash)
{
	const size_t size = segment->p_filesz;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *bytes = fd < 0 ? NULL : malloc(size);
	bool ok = bytes != NULL &&
		  pread(fd, bytes, size, (off_t)segment->p_offset) ==
			  (ssize_t)size;

	if (ok) {
		*hash = fast_hash(bytes, size, *hash);
	}
	free(bytes);
	if (fd >= 0) {
		close(fd);
	}
	return ok;
}

bool fast_image_hash(const void *address, uint64_t *hash)
{
	struct image image;

	if (!find(address, &image)) {
		return false;
	}
	for (size_t i = 0; i < image.count; i++) {
		const ElfW(Phdr) *segment = &image.segments[i];

		if (segment->p_type != PT_LOAD || segment->p_filesz == 0) {
			continue;
		}
		if ((segment->p_flags & (PF_R | PF_W)) == PF_R) {
			*hash = fast_hash(image.base + segment->p_vaddr,
					  segment->p_filesz, *hash);
		} else if (!hash_from_file(image.map->l_name, segment, hash)) {
			return false;
		}
	}
	return true;
}

/* Version names are among the dynamic strings, which the first segment has. */
const char *fast_image_version(const void *address, const char *prefix)
{
	struct image image;
	size_t i = 0;
	const char *name = NULL;

	if (!find(address, &image)) {
		return NULL;
	}
	while (image.segments[i].p_type != PT_LOAD) {
		i++;
	}
	name = memmem(image.base, image.segments[i].p_filesz, prefix,
		      strlen(prefix));
	return name == NULL ? NULL : name + strlen(prefix);
}

void *fast_image_symbol(const void *address, const char *name)
{
	void *handle = NULL;
	void *symbol = NULL;
	Dl_info info;

	if (dladdr(address, &info) != 0) {
		handle = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	}
	if (handle != NULL) {
		symbol = dlsym(handle, name);
		dlclose(handle);
	}
	return symbol;
}
