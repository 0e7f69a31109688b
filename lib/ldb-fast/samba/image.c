/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/image.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "ldb-fast/util/bytes.h"

struct wanted {
	ElfW(Addr) address;
	struct fast_image *image;
};

static int visit(struct dl_phdr_info *info, size_t size, void *data)
{
	const struct wanted *wanted = data;
	ElfW(Addr) own = wanted->address - info->dlpi_addr;

	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    own - segment->p_vaddr < segment->p_memsz) {
			*wanted->image = (struct fast_image){
				/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
				.base = (const char *)info->dlpi_addr,
				.path = info->dlpi_name,
				.segments = info->dlpi_phdr,
				.count = info->dlpi_phnum,
			};
			return 1;
		}
	}
	return 0;
}

bool fast_image_of(const void *address, struct fast_image *image)
{
	struct wanted wanted = {.address = (ElfW(Addr))address, .image = image};

	return dl_iterate_phdr(visit, &wanted) != 0;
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

bool fast_image_hash(const struct fast_image *image, uint64_t *hash)
{
	for (size_t i = 0; i < image->count; i++) {
		const ElfW(Phdr) *segment = &image->segments[i];

		if (segment->p_type != PT_LOAD || segment->p_filesz == 0) {
			continue;
		}
		if ((segment->p_flags & (PF_R | PF_W)) == PF_R) {
			*hash = fast_hash(image->base + segment->p_vaddr,
					  segment->p_filesz, *hash);
		} else if (!hash_from_file(image->path, segment, hash)) {
			return false;
		}
	}
	return true;
}

/* The table that an entry of the dynamic section points to, or NULL. */
static const char *table_of(const struct fast_image *image, long tag)
{
	const size_t base = (size_t)image->base;
	const ElfW(Dyn) *entry = NULL;

	for (size_t i = 0; i < image->count; i++) {
		if (image->segments[i].p_type == PT_DYNAMIC) {
			entry = (const void *)(image->base +
					       image->segments[i].p_vaddr);
		}
	}
	for (; entry != NULL && entry->d_tag != DT_NULL; entry++) {
		const size_t address = entry->d_un.d_ptr;

		/* The loader relocates some of these and not others. */
		if (entry->d_tag == tag) {
			return image->base +
			       (address >= base ? address - base : address);
		}
	}
	return NULL;
}

const char *fast_image_version(const struct fast_image *image,
			       const char *prefix)
{
	const char *strings = table_of(image, DT_STRTAB);
	const char *at = table_of(image, DT_VERDEF);

	while (strings != NULL && at != NULL) {
		const ElfW(Verdef) *version = (const void *)at;
		const ElfW(Verdaux) *aux = (const void *)(at + version->vd_aux);
		const char *name = strings + aux->vda_name;

		if (strncmp(name, prefix, strlen(prefix)) == 0) {
			return name + strlen(prefix);
		}
		at = version->vd_next == 0 ? NULL : at + version->vd_next;
	}
	return NULL;
}

void *fast_image_symbol(const struct fast_image *image, const char *name)
{
	void *handle = dlopen(image->path, RTLD_LAZY | RTLD_NOLOAD);
	void *symbol = NULL;

	if (handle != NULL) {
		symbol = dlsym(handle, name);
		dlclose(handle);
	}
	return symbol;
}
