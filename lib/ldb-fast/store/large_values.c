/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/large_values.h"

#include "ldb-fast/value/dn.h"
#include "ldb-fast/value/link.h"

#define PIECES 3

/*
 * The database file has the same bytes, so the cache saves only its lock.
 * Beyond this size, putting them costs more than that.
 */
#define AS_STORED_MAX ((size_t)64 * 1024)

_Static_assert(FAST_CACHE_MAX_RECORD / 8 * FAST_DETAILS <= FAST_PARTS_NUMBERS,
	       "each attribute of a record has a number for each detail");

static struct fast_parts parts_of(const struct fast_large *large,
				  enum fast_detail detail)
{
	return (struct fast_parts){
		.cache = large->cache,
		.key = large->key,
		.number = large->position * FAST_DETAILS + detail,
		.scan = large->scan,
	};
}

/*
 * The pieces of a value that make up a shorter one with that detail, or the
 * whole of one that takes parsing. Returns how many: 0 if it is not needed.
 */
static unsigned shorten(struct ldb_val value, enum fast_detail detail,
			struct ldb_val pieces[PIECES])
{
	struct fast_link link;

	pieces[0] = value;
	if (detail == FAST_AS_STORED) {
		return 1;
	}
	if (fast_link_is_removed(value)) {
		return 0;
	}
	if (detail == FAST_PLAIN_LINKS) {
		link.dn = fast_link_dn(value);
		if (link.dn.length > 0 && link.dn.data[0] != '<') {
			pieces[0] = link.dn;
		}
		return 1;
	}
	if (!fast_link_split(value, &link) || !fast_dn_is_ordinary(link.dn)) {
		return 1;
	}
	pieces[0].length = FAST_LINK_GUID_PART;
	pieces[1] = link.sid_part;
	pieces[2] = link.dn;
	return PIECES;
}

/* Where the offset of value i lies. */
static size_t line_of(size_t i)
{
	return 4 + i * 4;
}

/* The caller frees the data. It is NULL if too long, or when out of memory. */
static struct ldb_val format(const struct ldb_message_element *el,
			     enum fast_detail detail, size_t limit)
{
	struct ldb_val pieces[PIECES];
	size_t size = line_of(1);
	uint32_t count = 0;
	uint8_t *out = NULL;
	uint8_t *line = NULL;
	uint8_t *at = NULL;

	for (unsigned i = 0; i < el->num_values && size <= limit; i++) {
		const unsigned used = shorten(el->values[i], detail, pieces);

		for (unsigned n = 0; n < used; n++) {
			size += pieces[n].length;
		}
		size += used > 0 ? 4 + 1 : 0;
		count += used > 0;
	}
	out = size > limit ? NULL : talloc_size(NULL, size);
	if (out == NULL) {
		return fast_val(NULL, 0);
	}
	line = fast_put32(out, count);
	at = out + line_of((size_t)count + 1);
	for (unsigned i = 0; i < el->num_values; i++) {
		const unsigned used = shorten(el->values[i], detail, pieces);

		if (used == 0) {
			continue;
		}
		line = fast_put32(line, (uint32_t)(at - out));
		for (unsigned n = 0; n < used; n++) {
			at = fast_put(at, pieces[n].data, pieces[n].length);
		}
		*at++ = '\0';
	}
	fast_put32(line, (uint32_t)size);
	return fast_val(out, size);
}

void fast_large_put(const struct fast_large *large, enum fast_detail detail,
		    const struct ldb_message_element *el)
{
	const struct fast_parts parts = parts_of(large, detail);
	const size_t room = fast_parts_room(&parts);
	const struct ldb_val bytes =
		format(el, detail,
		       detail == FAST_AS_STORED ? FAST_MIN(room, AS_STORED_MAX)
						: room);

	fast_parts_put(&parts, bytes.data, bytes.length);
	talloc_free(bytes.data);
}

/* NULL on a miss. An end before the start wraps round, and is too long. */
static uint8_t *read_span(TALLOC_CTX *mem_ctx, struct fast_parts_reader *reader,
			  size_t start, size_t end)
{
	uint8_t *out = end - start > fast_parts_limit(reader->parts->cache)
			       ? NULL
			       : talloc_size(mem_ctx, end - start);

	return out != NULL && fast_parts_read(reader, start, end - start, out)
		       ? out
		       : NULL;
}

/* Reads the values at these offsets, of which there is one more. */
static bool read_values(TALLOC_CTX *mem_ctx, struct fast_parts_reader *reader,
			const uint8_t *offsets, size_t count,
			struct ldb_val *values)
{
	const size_t start = fast_load32(offsets);
	const size_t end = fast_load32(offsets + count * 4);
	const uint8_t *bytes = read_span(mem_ctx, reader, start, end);
	size_t at = start;

	for (size_t i = 0; bytes != NULL && i < count; i++) {
		const size_t next = fast_load32(offsets + (i + 1) * 4);

		if (next <= at || next > end ||
		    bytes[next - start - 1] != '\0') {
			return false;
		}
		values[i] = fast_val(bytes + (at - start), next - at - 1);
		at = next;
	}
	return bytes != NULL;
}

bool fast_large_get(TALLOC_CTX *mem_ctx, const struct fast_large *large,
		    const struct fast_excerpt *excerpt,
		    struct ldb_message_element *el)
{
	const struct fast_parts parts = parts_of(large, excerpt->detail);
	struct fast_parts_reader reader;
	const uint8_t *offsets = NULL;
	uint8_t head[4];
	size_t first = 0;
	size_t count = 0;

	reader.parts = &parts;
	reader.length = 0;
	if (!fast_parts_read(&reader, 0, sizeof(head), head)) {
		return false;
	}
	count = FAST_MIN((size_t)fast_load32(head), (size_t)excerpt->last + 1);
	first = FAST_MIN(count, (size_t)excerpt->first);
	offsets =
		read_span(mem_ctx, &reader, line_of(first), line_of(count + 1));
	el->num_values = (unsigned)count;
	el->values = offsets == NULL ? NULL
				     : talloc_array(mem_ctx, struct ldb_val,
						    el->num_values);
	if (el->values == NULL) {
		return false;
	}
	for (size_t i = 0; i < first; i++) {
		el->values[i] = fast_text("");
	}
	return read_values(mem_ctx, &reader, offsets, count - first,
			   el->values + first);
}

static bool parts_agree(struct fast_parts_reader *reader, struct ldb_val due)
{
	uint8_t found[FAST_CACHE_MAX_RECORD];

	for (size_t at = 0; at < due.length; at += sizeof(found)) {
		const size_t len = FAST_MIN(due.length - at, sizeof(found));

		/* A part that is there at all must have that length. */
		if (fast_parts_read(reader, at, 1, found) &&
		    (!fast_parts_read(reader, at, len, found) ||
		     memcmp(found, due.data + at, len) != 0)) {
			return false;
		}
	}
	return true;
}

bool fast_large_agrees(const struct fast_large *large,
		       const struct ldb_message_element *el)
{
	bool agrees = true;

	for (unsigned detail = 0; agrees && detail < FAST_DETAILS; detail++) {
		const struct fast_parts parts = parts_of(large, detail);
		struct fast_parts_reader reader = {.parts = &parts};
		struct ldb_val due = {0};
		uint8_t first = 0;

		if (fast_parts_read(&reader, 0, 1, &first)) {
			due = format(el, detail, SIZE_MAX);
		}
		agrees = parts_agree(&reader, due);
		talloc_free(due.data);
	}
	return agrees;
}
