/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/fingerprint.h"

#include <nettle/sha2.h>
#include <stdlib.h>

#include "ldb-fast/samba/image.h"
#include "ldb-fast/util/bytes.h"

#if __ELF_NATIVE_CLASS == 64
#define SYMBOL_OF ELF64_R_SYM
#else
#define SYMBOL_OF ELF32_R_SYM
#endif

#define WORD sizeof(ElfW(Addr))

/* Positions are the object's own addresses. */
struct work {
	struct fast_image image;
	size_t start; /* of what follows the loader's tables */
	size_t end;
	uint8_t *copy;	  /* of the image, in which we blank and replace */
	uint32_t *names;  /* for each word, a hash of the symbol bound to it */
	uint64_t imports; /* the sum of those, which is the same in any order */
};

static size_t position(const struct work *w, const void *address)
{
	return (size_t)((const char *)address - w->image.base);
}

static size_t end_of(const ElfW(Phdr) * segment)
{
	return segment->p_vaddr + segment->p_filesz;
}

static bool is_content(const struct work *w, const ElfW(Phdr) * segment)
{
	return segment->p_type == PT_LOAD && end_of(segment) > w->start;
}

static void blank(struct work *w, size_t at, size_t len)
{
	if (at < w->end) {
		memset(w->copy + at, 0, FAST_MIN(len, w->end - at));
	}
}

static size_t end_of_table(const struct work *w, long table_tag, long size_tag)
{
	const void *table = fast_image_table(&w->image, table_tag);
	size_t size = fast_image_number(&w->image, size_tag);

	return table == NULL ? 0 : position(w, table) + size;
}

/* Linkers put the relocations last among the loader's tables. */
static void measure(struct work *w)
{
	size_t after_data = end_of_table(w, DT_RELA, DT_RELASZ);
	size_t after_plt = end_of_table(w, DT_JMPREL, DT_PLTRELSZ);
	size_t after_packed = end_of_table(w, DT_RELR, DT_RELRSZ);
	size_t first = SIZE_MAX;

	w->start = FAST_MAX(after_data, after_plt);
	w->start = FAST_MAX(w->start, after_packed);
	for (size_t i = 0; i < w->image.count; i++) {
		const ElfW(Phdr) *segment = &w->image.segments[i];

		if (is_content(w, segment)) {
			first = FAST_MIN(first, segment->p_vaddr);
			w->end = FAST_MAX(w->end, end_of(segment));
		}
	}
	w->start = FAST_MAX(w->start, first);
}

/* Pointers into the object become distances from the start of its code. */
static void copy_segment(struct work *w, const ElfW(Phdr) * segment)
{
	ElfW(Addr) origin = (ElfW(Addr))w->image.base + w->start;
	size_t at = segment->p_vaddr;

	memcpy(w->copy + at, w->image.base + at, segment->p_filesz);
	if ((segment->p_flags & PF_W) == 0) {
		return;
	}
	for (at -= at % WORD; at + WORD <= end_of(segment); at += WORD) {
		ElfW(Addr) value = 0;

		memcpy(&value, w->copy + at, WORD);
		value -= origin;
		if (value <= w->end + segment->p_memsz) {
			memcpy(w->copy + at, &value, WORD);
		}
	}
}

static void blank_release(struct work *w, const char *ldb_version)
{
	const void *got = fast_image_table(&w->image, DT_PLTGOT);
	size_t len = strlen(ldb_version) + 1;
	uint8_t *found = memmem(w->copy, w->end, ldb_version, len);

	if (found != NULL) {
		memset(found, 0, len);
	}
	/* The GOT starts with three words of the loader's. */
	if (got != NULL) {
		blank(w, position(w, got), 3 * WORD);
	}
	for (size_t i = 0; i < w->image.count; i++) {
		const ElfW(Phdr) *segment = &w->image.segments[i];

		if (segment->p_type == PT_NOTE ||
		    segment->p_type == PT_DYNAMIC) {
			blank(w, segment->p_vaddr, segment->p_filesz);
		}
	}
}

#ifdef __x86_64__

static bool is_named_in_code(const ElfW(Rel) * relocation)
{
	return ELF64_R_TYPE(relocation->r_info) == R_X86_64_GLOB_DAT ||
	       ELF64_R_TYPE(relocation->r_info) == R_X86_64_JUMP_SLOT;
}

/* Where the displacement at this position leads, in an instruction it ends. */
static size_t target_of(const struct work *w, size_t at)
{
	int32_t distance =
		(int32_t)fast_load32((const uint8_t *)w->image.base + at);

	return at + 4 + (size_t)distance;
}

static uint32_t name_at(const struct work *w, size_t slot)
{
	return slot < w->end && slot % WORD == 0 ? w->names[slot / WORD] : 0;
}

/* The position of the displacement in a PLT entry's jump, or 0. */
static size_t jump_in_stub(const struct work *w, const ElfW(Phdr) * segment,
			   size_t at)
{
	static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
	const uint8_t *code = (const uint8_t *)w->image.base;

	if (at < segment->p_vaddr || at > end_of(segment) - 11) {
		return 0;
	}
	if (memcmp(code + at, endbr64, sizeof(endbr64)) == 0) {
		at += sizeof(endbr64);
	}
	at += code[at] == 0xf2; /* the BND prefix */
	return code[at] == 0xff && code[at + 1] == 0x25 ? at + 2 : 0;
}

static void name_call(struct work *w, const ElfW(Phdr) * segment, size_t at)
{
	size_t jump = jump_in_stub(w, segment, target_of(w, at));
	uint32_t name = jump == 0 ? 0 : name_at(w, target_of(w, jump));

	if (name != 0) {
		fast_put32(w->copy + at, name);
		fast_put32(w->copy + jump, 0);
	}
}

static void name_operand(struct work *w, size_t at)
{
	size_t slot = target_of(w, at);
	uint32_t name = name_at(w, slot);

	/* A comparison has one more byte after its displacement. */
	name = name != 0 ? name : name_at(w, slot + 1);
	if (name != 0 && fast_load32(w->copy + at) != 0) {
		fast_put32(w->copy + at, name);
	}
}

/*
 * Instructions are not decoded. Other bytes that happen to look like such a
 * reference are replaced too, and still count, by the name that they lead to.
 */
static void name_references(struct work *w, const ElfW(Phdr) * segment)
{
	const uint8_t *code = (const uint8_t *)w->image.base;

	for (size_t at = segment->p_vaddr + 2; at + 4 <= end_of(segment);
	     at++) {
		uint8_t before = code[at - 1];
		bool is_branch =
			code[at - 2] == 0x0f && (before & 0xf0) == 0x80;

		if (before == 0xe8 || before == 0xe9 || is_branch) {
			name_call(w, segment, at);
		} else if ((before & 0xc7) == 0x05) {
			name_operand(w, at);
		}
	}
}

#else

static bool is_named_in_code(const ElfW(Rel) * relocation)
{
	return false;
}

static void name_references(struct work *w, const ElfW(Phdr) * segment)
{
}

#endif

/* Puts names in place of the addresses that the loader found for them. */
static void name_imports(struct work *w, long table_tag, long size_tag,
			 bool rela)
{
	const ElfW(Sym) *symbols = fast_image_table(&w->image, DT_SYMTAB);
	const char *strings = fast_image_table(&w->image, DT_STRTAB);
	const char *table = fast_image_table(&w->image, table_tag);
	size_t size =
		table == NULL ? 0 : fast_image_number(&w->image, size_tag);
	size_t step = rela ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));

	for (size_t at = 0; at + step <= size; at += step) {
		const ElfW(Rel) *relocation = (const void *)(table + at);
		size_t symbol = SYMBOL_OF(relocation->r_info);
		size_t slot = relocation->r_offset;
		const char *text = strings + symbols[symbol].st_name;
		uint32_t name = (uint32_t)fast_hash(text, strlen(text), 0) | 1;

		if (symbol == 0 || slot + WORD > w->end) {
			continue;
		}
		w->names[slot / WORD] = name;
		w->imports += name;
		blank(w, slot, WORD);
		if (!is_named_in_code(relocation)) {
			fast_put32(w->copy + slot, name);
		}
	}
}

static uint64_t digest(struct work *w)
{
	uint8_t sum[SHA256_DIGEST_SIZE];
	struct sha256_ctx sha;

	sha256_init(&sha);
	sha256_update(&sha, sizeof(w->imports), (const uint8_t *)&w->imports);
	for (size_t i = 0; i < w->image.count; i++) {
		const ElfW(Phdr) *segment = &w->image.segments[i];
		size_t from = FAST_MAX(segment->p_vaddr, w->start);
		size_t to = end_of(segment);

		/* A blanked note at the end may have had any length. */
		while (is_content(w, segment) && to > from &&
		       w->copy[to - 1] == 0) {
			to--;
		}
		if (is_content(w, segment)) {
			sha256_update(&sha, to - from, w->copy + from);
		}
	}
	sha256_digest(&sha, sizeof(sum), sum);
	return be64toh(fast_load64(sum));
}

static void normalise(struct work *w, const char *ldb_version)
{
	bool rela = fast_image_number(&w->image, DT_PLTREL) == DT_RELA;

	for (size_t i = 0; i < w->image.count; i++) {
		if (is_content(w, &w->image.segments[i])) {
			copy_segment(w, &w->image.segments[i]);
		}
	}
	blank(w, 0, w->start);
	blank_release(w, ldb_version);
	name_imports(w, DT_RELA, DT_RELASZ, true);
	name_imports(w, DT_REL, DT_RELSZ, false);
	name_imports(w, DT_JMPREL, DT_PLTRELSZ, rela);
	for (size_t i = 0; i < w->image.count; i++) {
		const ElfW(Phdr) *segment = &w->image.segments[i];

		if (is_content(w, segment) && (segment->p_flags & PF_X) != 0) {
			name_references(w, segment);
		}
	}
}

uint64_t fast_fingerprint(const void *address, const char *ldb_version)
{
	struct work w = {0};
	uint64_t fingerprint = 0;

	if (!fast_image_of(address, &w.image)) {
		return 0;
	}
	measure(&w);
	w.copy = calloc(w.end + 1, 1);
	w.names = calloc(w.end / WORD + 1, sizeof(*w.names));
	if (w.copy != NULL && w.names != NULL) {
		normalise(&w, ldb_version);
		fingerprint = digest(&w);
	}
	free(w.copy);
	free(w.names);
	return fingerprint;
}
