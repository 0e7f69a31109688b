/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Reads entries, one at a time: from the shared cache where it can, and
 * through stock where it must. Nothing is read until it is asked for.
 */
#ifndef LDB_FAST_SNAPSHOT_ENTRY_H
#define LDB_FAST_SNAPSHOT_ENTRY_H

#include "ldb-fast/snapshot/snapshot.h"
#include "ldb-fast/store/entry_record.h"

#define FAST_ENTRY_FEW_VALUES 16

struct fast_entry {
	struct fast_row row;
	bool scan; /* part of a large search */
	uint64_t reads;
	uint64_t hits;

	/* Once the entry is loaded, one of these holds it. */
	struct ldb_message *whole;
	struct ldb_val record;
	uint32_t count; /* of attributes */

	struct ldb_val *many;
	struct ldb_val few[FAST_ENTRY_FEW_VALUES];
	uint8_t buffer[FAST_CACHE_MAX_RECORD];
};

/* NULL when out of memory. */
struct fast_entry *fast_entry_new(void);
void fast_entry_free(struct fast_entry *entry);

/* The row's snapshot must last for as long as the entry is read. */
void fast_entry_select(struct fast_entry *entry, const struct fast_row *row);

/* Says that this row's entry is the next to be read. */
void fast_entry_expect(const struct fast_entry *entry,
		       const struct fast_row *row);

/*
 * Loads enough that fast_entry_next() can give these attributes, or all if
 * wanted is NULL. Counts them, and gives the position to start from. Like those
 * below, false on any failure.
 */
bool fast_entry_prepare(struct fast_entry *entry,
			const struct fast_attrs *wanted, unsigned *count,
			uint32_t *position);

/*
 * Gives the next wanted attribute from *position; el->name
 * is NULL after the last. It is borrowed, until the next call on this entry.
 */
bool fast_entry_next(struct fast_entry *entry, const struct fast_attrs *wanted,
		     uint32_t *position, struct ldb_message_element *el);

/* The same for one attribute. It has no values if the entry lacks it. */
bool fast_entry_find(struct fast_entry *entry, struct fast_name name,
		     struct ldb_message_element *el);

/* The row's security descriptor. Memory, if any is needed, goes on mem_ctx. */
bool fast_entry_descriptor(TALLOC_CTX *mem_ctx, const struct fast_row *row,
			   struct ldb_val *descriptor);

#endif
