/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/snapshot/entry.h"

#include <stdlib.h>

struct fast_entry *fast_entry_new(void)
{
	struct fast_entry *entry = malloc(sizeof(*entry));

	if (entry != NULL) {
		memset(entry, 0, offsetof(struct fast_entry, few));
	}
	return entry;
}

void fast_entry_free(struct fast_entry *entry)
{
	if (entry != NULL) {
		talloc_free(entry->whole);
		talloc_free(entry->many);
		free(entry);
	}
}

void fast_entry_select(struct fast_entry *entry, const struct fast_row *row)
{
	if (entry->row.id != row->id || entry->row.snapshot != row->snapshot) {
		TALLOC_FREE(entry->whole);
		entry->record.length = 0;
		entry->row = *row;
	}
}

void fast_entry_expect(const struct fast_entry *entry,
		       const struct fast_row *row)
{
	__builtin_prefetch(row->sid.data);
	__builtin_prefetch(row->dn.data);
	__builtin_prefetch(row->fold.data);
	if (entry->reads > 0) {
		fast_cache_prefetch(row->snapshot->cache, row->id);
	}
}

static bool read_stock(TALLOC_CTX *mem_ctx, const struct fast_row *row,
		       struct ldb_message **msg)
{
	const struct fast_snapshot *snapshot = row->snapshot;

	return snapshot->read(snapshot->lock, mem_ctx, snapshot->backend,
			      row->key, msg) == LDB_SUCCESS;
}

static bool load_whole(struct fast_entry *entry)
{
	if (!read_stock(NULL, &entry->row, &entry->whole)) {
		return false;
	}
	entry->record.length = 0;
	entry->count = entry->whole->num_elements;
	return true;
}

static bool load(struct fast_entry *entry)
{
	const struct fast_snapshot *snapshot = entry->row.snapshot;
	const struct fast_cache_key key = {
		.epoch = snapshot->meta.epoch,
		.version = entry->row.version,
		.id = entry->row.id,
	};
	size_t size = 0;

	if (entry->whole != NULL || entry->record.length > 0) {
		return true;
	}
	entry->reads++;
	size = fast_cache_get(snapshot->cache, &key, entry->scan,
			      entry->buffer);
	entry->record = fast_val(entry->buffer, size);
	if (fast_entry_record_open(entry->record, &entry->count)) {
		entry->hits++;
		return true;
	}
	entry->record.length = 0;
	if (!load_whole(entry)) {
		return false;
	}
	if (snapshot->cache != NULL) {
		size = fast_entry_record_write(
			entry->buffer, FAST_CACHE_MAX_RECORD, entry->whole,
			snapshot->catalogue);
		fast_cache_put(snapshot->cache, &key, entry->scan,
			       entry->buffer, size);
	}
	return true;
}

/* Moves *position past the next wanted field, or gives one with no name. */
static bool next_field(const struct fast_entry *entry,
		       const struct fast_attrs *wanted, uint32_t *position,
		       struct fast_field *field)
{
	while (*position < entry->count) {
		uint32_t i = (*position)++;
		uint32_t hash = fast_entry_record_hash(entry->record, i);

		if (wanted != NULL && !fast_attrs_may_have(wanted, hash)) {
			continue;
		}
		if (!fast_entry_record_field(entry->record, i, field)) {
			return false;
		}
		if (wanted == NULL ||
		    fast_attrs_has(wanted,
				   (struct fast_name){field->name, hash})) {
			return true;
		}
	}
	field->name = NULL;
	return true;
}

static bool stored_descriptor(const struct fast_row *row, struct ldb_val *value)
{
	return row->descriptor != 0 &&
	       fast_record_get(row->snapshot->txn,
			       FAST_ID_LIMIT + row->descriptor, value);
}

/* False if the record is not enough. */
static bool count_in_record(struct fast_entry *entry,
			    const struct fast_attrs *wanted, unsigned *count,
			    uint32_t *first)
{
	struct fast_field field;
	struct ldb_val descriptor;
	uint32_t position = 0;

	while (next_field(entry, wanted, &position, &field)) {
		if (field.name == NULL) {
			return true;
		}
		if (field.place == FAST_IN_STOCK ||
		    (field.place == FAST_IN_STORE &&
		     !stored_descriptor(&entry->row, &descriptor))) {
			break;
		}
		if (++*count == 1) {
			*first = position - 1;
		}
	}
	return false;
}

bool fast_entry_prepare(struct fast_entry *entry,
			const struct fast_attrs *wanted, unsigned *count,
			uint32_t *position)
{
	struct ldb_message_element el;
	uint32_t at = 0;

	*count = 0;
	*position = 0;
	if (!load(entry)) {
		return false;
	}
	if (entry->whole == NULL &&
	    count_in_record(entry, wanted, count, position)) {
		return true;
	}
	if (entry->whole == NULL && !load_whole(entry)) {
		return false;
	}
	*count = 0;
	*position = 0;
	while (fast_entry_next(entry, wanted, &at, &el) && el.name != NULL) {
		++*count;
	}
	return true;
}

static bool unpack(struct fast_entry *entry, const struct fast_field *field,
		   struct ldb_message_element *el)
{
	*el = (struct ldb_message_element){
		.name = field->name,
		.num_values = field->count,
		.values = entry->few,
	};
	if (field->place == FAST_IN_STORE) {
		el->num_values = 1;
		return stored_descriptor(&entry->row, entry->few);
	}
	if (field->count > FAST_ENTRY_FEW_VALUES) {
		if (field->count > talloc_array_length(entry->many)) {
			talloc_free(entry->many);
			entry->many = talloc_array(NULL, struct ldb_val,
						   field->count);
		}
		el->values = entry->many;
	}
	return el->values != NULL && field->place == FAST_IN_RECORD &&
	       fast_field_values(field, el->values);
}

bool fast_entry_next(struct fast_entry *entry, const struct fast_attrs *wanted,
		     uint32_t *position, struct ldb_message_element *el)
{
	struct fast_field field;

	*el = (struct ldb_message_element){0};
	if (entry->whole == NULL) {
		return next_field(entry, wanted, position, &field) &&
		       (field.name == NULL || unpack(entry, &field, el));
	}
	while (*position < entry->count) {
		const struct ldb_message_element *found =
			&entry->whole->elements[(*position)++];

		if (wanted == NULL ||
		    fast_attrs_has(wanted, fast_name(found->name))) {
			*el = *found;
			el->flags = 0;
			break;
		}
	}
	return true;
}

bool fast_entry_find(struct fast_entry *entry, struct fast_name name,
		     struct ldb_message_element *el)
{
	const struct fast_attrs one = {
		.names = &name,
		.count = 1,
		.hash_bits = UINT64_C(1) << (name.hash % 64),
	};
	uint32_t position = 0;

	if (!load(entry)) {
		return false;
	}
	if (fast_entry_next(entry, &one, &position, el)) {
		return true;
	}
	position = 0;
	return load_whole(entry) && fast_entry_next(entry, &one, &position, el);
}

bool fast_entry_descriptor(TALLOC_CTX *mem_ctx, const struct fast_row *row,
			   struct ldb_val *descriptor)
{
	const struct ldb_val *found = NULL;
	struct ldb_message *msg = NULL;

	if (stored_descriptor(row, descriptor)) {
		return true;
	}
	if (read_stock(mem_ctx, row, &msg)) {
		found = fast_descriptor_of(msg);
	}
	if (found != NULL) {
		*descriptor = *found;
	}
	return found != NULL;
}
