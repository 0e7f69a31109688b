/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The keys of the posting tree. The first byte says what a key lists.
 */
#ifndef LDB_FAST_STORE_KEYS_H
#define LDB_FAST_STORE_KEYS_H

#include "ldb-fast/store/block.h"
#include "ldb-fast/store/records.h"

enum fast_tag {
	FAST_TAG_ALL = 'A',	 /* every entry */
	FAST_TAG_CHILDREN = 'C', /* + a casefolded DN: one level below it */
	FAST_TAG_DN = 'D',	 /* + a casefolded DN: that entry */
	FAST_TAG_HEAD = 'H',	 /* the entries that head a partition */
	FAST_TAG_REMOVED = 'L',	 /* + a name, or none for any: removed links */
	FAST_TAG_ORPHAN = 'O',	 /* ids that a build must clear: see update.h */
	FAST_TAG_ODD_DN = 'R',	 /* + a kind and a name: see dn.h */
	FAST_TAG_BELOW = 'S',	 /* + a casefolded DN: all below it */
	FAST_TAG_MALFORMED = 'T', /* + a name: a value its syntax refuses */
	FAST_TAG_PROFILE = 'U',	  /* see fast_profile_key() */
	FAST_TAG_DELETED = 'X', /* + an indexed name that they have, or none */
	FAST_TAG_DESCRIPTOR = 'Z', /* + a hash: descriptors' numbers */
	FAST_TAG_ATTRIBUTE = 'a'   /* + a catalogue slot (2) and an index */
};

enum fast_index {
	FAST_INDEX_GRAM = 'g',	   /* + a piece of a canonical value */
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
