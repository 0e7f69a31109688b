/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/util/table.h"

#include "ldb-fast/util/bytes.h"

#define FIRST_SIZE 32

void *fast_table_find(const struct fast_table *table, const void *key,
		      size_t len)
{
	uint64_t hash = 0;
	size_t mask = table->size - 1;

	if (table->count == 0) {
		return NULL;
	}
	hash = fast_hash(key, len, 0);
	for (size_t i = hash & mask; table->slots[i] != NULL;
	     i = (i + 1) & mask) {
		struct fast_item *item = table->slots[i];

		if (item->hash == hash &&
		    fast_compare(item->key, item->key_len, key, len) == 0) {
			return item->value;
		}
	}
	return NULL;
}

static void place(struct fast_table *table, struct fast_item *item)
{
	size_t mask = table->size - 1;
	size_t i = item->hash & mask;

	while (table->slots[i] != NULL) {
		i = (i + 1) & mask;
	}
	table->slots[i] = item;
}

static bool grow(struct fast_table *table)
{
	size_t size = table->size == 0 ? FIRST_SIZE : table->size * 4;
	struct fast_item **slots = fast_arena_zero(
		&table->arena, size * sizeof(struct fast_item *));

	if (slots == NULL) {
		return false;
	}
	table->slots = slots;
	table->size = size;
	for (struct fast_item *i = table->first; i != NULL; i = i->next) {
		place(table, i);
	}
	return true;
}

void *fast_table_add(struct fast_table *table, const void *key, size_t len,
		     size_t value_size)
{
	struct fast_item *item = NULL;
	uint8_t *copy = NULL;

	if (table->count * 2 >= table->size && !grow(table)) {
		return NULL;
	}
	item = fast_arena_zero(&table->arena,
			       sizeof(*item) + value_size + len + 1);
	if (item == NULL) {
		return NULL;
	}
	copy = (uint8_t *)item->value + value_size;
	fast_put(copy, key, len);
	item->key = copy;
	item->key_len = len;
	item->hash = fast_hash(key, len, 0);
	place(table, item);
	if (table->last != NULL) {
		table->last->next = item;
	} else {
		table->first = item;
	}
	table->last = item;
	table->count++;
	return item->value;
}

void fast_table_free(struct fast_table *table)
{
	fast_arena_free(&table->arena);
	*table = (struct fast_table){0};
}
