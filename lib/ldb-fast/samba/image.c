/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/image.h"

#include <dlfcn.h>
#include <string.h>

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

size_t fast_image_number(const struct fast_image *image, long tag)
{
	const ElfW(Dyn) *entry = NULL;

	for (size_t i = 0; i < image->count; i++) {
		if (image->segments[i].p_type == PT_DYNAMIC) {
			entry = (const void *)(image->base +
					       image->segments[i].p_vaddr);
		}
	}
	for (; entry != NULL && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == tag) {
			return entry->d_un.d_val;
		}
	}
	return 0;
}

const void *fast_image_table(const struct fast_image *image, long tag)
{
	size_t address = fast_image_number(image, tag);
	size_t base = (size_t)image->base;

	if (address == 0) {
		return NULL;
	}
	/* The loader relocates some of these and not others. */
	return image->base + (address >= base ? address - base : address);
}

const char *fast_image_version(const struct fast_image *image,
			       const char *prefix)
{
	const char *strings = fast_image_table(image, DT_STRTAB);
	const char *at = fast_image_table(image, DT_VERDEF);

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
