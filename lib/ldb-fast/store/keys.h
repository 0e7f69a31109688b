/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The keys of the posting tree. The first byte says what a key lists.
 *
 * The time of a lookup tells where its key falls among the others. So the keys
 * that any caller may look up, hidden or not, hold a hash in place of the text.
 * It is made with the store's secret, and its order says nothing of the text.
 */
#ifndef LDB_FAST_STORE_KEYS_H
#define LDB_FAST_STORE_KEYS_H

#include "ldb-fast/store/block.h"
#include "ldb-fast/store/catalogue.h"
#include "ldb-fast/store/records.h"

enum fast_tag {
	FAST_TAG_ALL = 'A',	 /* every entry */
	FAST_TAG_PARENT = 'C',	 /* + a DN's hash: one level below it */
	FAST_TAG_NAME = 'D',	 /* + a DN's hash: that entry */
	FAST_TAG_HEAD = 'H',	 /* the entries that head a partition */
	FAST_TAG_REMOVED = 'L',	 /* + a name, or none for any: removed links */
	FAST_TAG_ORPHAN = 'O',	 /* ids that a build must clear: see update.h */
	FAST_TAG_ODD_DN = 'R',	 /* + a kind and a name: see dn.h */
	FAST_TAG_ANCESTOR = 'S', /* + a DN's hash: all below it */
	FAST_TAG_MALFORMED = 'T',  /* + a name: a value its syntax refuses */
	FAST_TAG_PROFILE = 'U',	   /* see fast_profile_key() */
	FAST_TAG_DESCRIPTOR = 'Z', /* + a hash: descriptors' numbers */
	FAST_TAG_ATTRIBUTE = 'a'   /* + a catalogue slot (2) and an index */
};

enum fast_index {
	FAST_INDEX_HASH = 'e', /* + a value's hash, if stock indexes it too */
	FAST_INDEX_GRAM = 'g', /* + a piece of a canonical value */
	FAST_INDEX_NO_GRAMS = 'h', /* a value too long to cut into grams */
	FAST_INDEX_NO_GUID = 'n',  /* a live link that names no GUID */
	FAST_INDEX_GUID = 'u',	   /* + the GUID of a live link's target */
	FAST_INDEX_VALUE = 'v'	   /* + a canonical value: see syntax.h */
};

#define FAST_KEY_ATTRIBUTE_HEAD 4

/*
 * A gram starts at each byte of a value, and is as long as the value and the
 * maximum allow. So the values that contain a short text are one range of keys,
 * and a lookup reads what matches, however large the directory is.
 */
#define FAST_GRAM_MIN 3
#define FAST_GRAM_MAX 8

/*
 * Longer text is cut here, and followed by the SHA-256 of the whole. Equal
 * keys therefore mean equal text at any length.
 */
#define FAST_KEY_TEXT_MAX 200

struct fast_key {
	size_t len;
	uint8_t bytes[FAST_KEY_MAX];
};

/* These fill key, and return a view of it. */
struct ldb_val fast_key(struct fast_key *key, enum fast_tag tag,
			struct ldb_val text);
struct ldb_val fast_key_attribute(struct fast_key *key, uint16_t slot,
				  enum fast_index index, struct ldb_val text);

/* For the tags that take the hash of a casefolded DN. */
struct ldb_val fast_key_dn(struct fast_key *key, const struct fast_meta *meta,
			   enum fast_tag tag, struct ldb_val fold);

/* Lists the entries with this canonical value: by its hash, if it has one. */
struct ldb_val fast_key_equal(struct fast_key *key,
			      const struct fast_meta *meta,
			      const struct fast_attr *attr,
			      struct ldb_val canonical);

/* These two are for the keys of attributes. */
static inline uint16_t fast_key_slot(const uint8_t *key)
{
	return fast_load16(key + 1);
}

static inline enum fast_index fast_key_index(const uint8_t *key)
{
	return key[3];
}

/* Names an attribute in any spelling. The name is cut at FAST_KEY_TEXT_MAX. */
struct ldb_val fast_key_named(struct fast_key *key, enum fast_tag tag,
			      const char *name);

/*
 * Lists the entries that agree with the row in all that aclread reads, but for
 * the SID itself: the descriptor's number (4) and hash (8), whether there is a
 * SID (1), and the class.
 */
struct ldb_val fast_profile_key(struct fast_key *key,
				const struct fast_row *row);

/* Sets those fields of the row. False if the key was cut. */
bool fast_profile_key_read(struct ldb_val key, struct fast_row *row);

/* Extends key to the highest key that starts with it. */
struct ldb_val fast_key_last(struct fast_key *key);

#endif
