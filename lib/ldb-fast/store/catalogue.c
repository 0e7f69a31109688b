/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/catalogue.h"

static bool read_attrs(struct fast_catalogue *c, const uint8_t *at,
		       const uint8_t *end)
{
	while (at < end) {
		const uint8_t *nul =
			end - at < 4
				? NULL
				: memchr(at + 2, 0, (size_t)(end - at) - 2);

		if (nul == NULL || nul == at + 2 ||
		    c->count == FAST_CATALOGUE_MAX) {
			return false;
		}
		if (c->attrs != NULL) {
			c->attrs[c->count] = (struct fast_attr){
				.name = fast_name((const char *)at + 2),
				.slot = (uint16_t)c->count,
				.kind = at[0],
				.flags = at[1],
			};
		}
		c->count++;
		at = nul + 1;
	}
	return true;
}

static bool list_secrets(struct fast_catalogue *c)
{
	struct fast_attrs *set = &c->secrets;

	set->names = talloc_array(c, struct fast_name, (unsigned)c->count);
	for (size_t i = 0; set->names != NULL && i < c->count; i++) {
		if ((c->attrs[i].flags & FAST_ATTR_SECRET) != 0) {
			set->names[set->count++] = c->attrs[i].name;
			set->hash_bits |= UINT64_C(1)
					  << c->attrs[i].name.hash % 64;
		}
	}
	return set->names != NULL;
}

struct fast_catalogue *fast_catalogue_parse(TALLOC_CTX *mem_ctx,
					    struct ldb_val payload)
{
	const size_t head = sizeof(struct fast_fingerprints);
	struct fast_catalogue *c = talloc_zero(mem_ctx, struct fast_catalogue);
	uint8_t *copy = NULL;
	unsigned size = 16;

	if (c != NULL && payload.length >= head) {
		copy = talloc_memdup(c, payload.data, payload.length);
	}
	if (copy == NULL ||
	    !read_attrs(c, copy + head, copy + payload.length)) {
		goto fail;
	}
	while (size < c->count * 2) {
		size *= 2;
	}
	memcpy(&c->fingerprints, copy, head);
	c->hash = fast_hash(copy, payload.length, 0);
	c->attrs = talloc_array(c, struct fast_attr, (unsigned)c->count);
	c->places = talloc_zero_array(c, uint16_t, size);
	c->mask = size - 1;
	c->count = 0;
	if (c->attrs == NULL || c->places == NULL) {
		goto fail;
	}
	read_attrs(c, copy + head, copy + payload.length);
	for (size_t slot = 0; slot < c->count; slot++) {
		size_t i = c->attrs[slot].name.hash & c->mask;

		while (c->places[i] != 0) {
			i = (i + 1) & c->mask;
		}
		c->places[i] = (uint16_t)(slot + 1);
	}
	if (list_secrets(c)) {
		return c;
	}
fail:
	talloc_free(c);
	return NULL;
}

struct ldb_val
fast_catalogue_format(TALLOC_CTX *mem_ctx,
		      const struct fast_fingerprints *fingerprints,
		      const struct fast_attr *attrs, size_t count)
{
	size_t size = sizeof(*fingerprints);
	uint8_t *out = NULL;
	uint8_t *at = NULL;

	for (size_t i = 0; i < count; i++) {
		size += strlen(attrs[i].name.text) + 3;
	}
	out = talloc_size(mem_ctx, size);
	if (out == NULL) {
		return fast_val(NULL, 0);
	}
	at = fast_put(out, fingerprints, sizeof(*fingerprints));
	for (size_t i = 0; i < count; i++) {
		*at++ = attrs[i].kind;
		*at++ = attrs[i].flags;
		at = fast_put(at, attrs[i].name.text,
			      strlen(attrs[i].name.text) + 1);
	}
	return fast_val(out, size);
}

const struct fast_attr *fast_catalogue_find(const struct fast_catalogue *c,
					    struct fast_name name)
{
	for (size_t i = name.hash & c->mask; c->places[i] != 0;
	     i = (i + 1) & c->mask) {
		const struct fast_attr *attr = &c->attrs[c->places[i] - 1];

		if (fast_name_is(attr->name, name)) {
			return attr;
		}
	}
	return NULL;
}

bool fast_catalogue_fits(const struct fast_catalogue *c,
			 struct fast_syntaxes *syntaxes)
{
	if (c->fingerprints.folding != fast_syntaxes_probe(syntaxes)) {
		return false;
	}
	for (size_t i = 0; i < c->count; i++) {
		const struct fast_attr *attr = &c->attrs[i];

		if ((attr->flags & FAST_ATTR_INDEXED) != 0 &&
		    attr->kind !=
			    fast_kind_of(syntaxes,
					 fast_store_handler(syntaxes,
							    attr->name.text))) {
			return false;
		}
	}
	return true;
}
