/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The format of an entry in the cache.
 *
 *   0  the number of attributes (4)
 *   4  the directory; for each: its name's hash (4), place (2), offset (2)
 *      then at each offset: name, NUL, the number of values (4), and for
 *      each value: its length (4), its bytes, NUL
 *
 * An attribute that is kept elsewhere has its name here, and no values.
 */
#ifndef LDB_FAST_STORE_ENTRY_RECORD_H
#define LDB_FAST_STORE_ENTRY_RECORD_H

#include "ldb-fast/store/catalogue.h"

enum fast_place {
	FAST_IN_RECORD,
	FAST_IN_STORE, /* the security descriptor */
	FAST_IN_STOCK  /* secret, rarely read or too large */
};

/* One attribute. It points into the record. */
struct fast_field {
	const char *name;
	enum fast_place place;
	uint32_t count;
	struct ldb_val packed; /* from the first value to the record's end */
};

/*
 * Writes at most room bytes, and returns how many: 0 if the entry's names and
 * small values alone don't fit.
 */
size_t fast_entry_record_write(uint8_t *out, size_t room,
			       const struct ldb_message *msg,
			       const struct fast_catalogue *catalogue);

/* False unless the directory lies within the bytes. */
static inline bool fast_entry_record_open(struct ldb_val record,
					  uint32_t *count)
{
	*count = record.length < 4 ? 0 : fast_load32(record.data);
	return record.length >= 4 && *count <= (record.length - 4) / 8;
}

static inline uint32_t fast_entry_record_hash(struct ldb_val record, uint32_t i)
{
	return fast_load32(record.data + 4 + (size_t)i * 8);
}

/* These return false for bytes that are no record. */
bool fast_entry_record_field(struct ldb_val record, uint32_t i,
			     struct fast_field *field);
bool fast_field_values(const struct fast_field *field, struct ldb_val *values);

#endif
