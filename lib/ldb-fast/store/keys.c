/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/keys.h"

#include <nettle/sha2.h>

#define PROFILE_HEAD 14

/* Of a hash. Without the secret, nobody can look for two that are equal. */
#define HASH_BYTES 12

_Static_assert(PROFILE_HEAD + FAST_KEY_TEXT_MAX + SHA256_DIGEST_SIZE <
		       FAST_KEY_MAX,
	       "the longest key must sort below fast_key_last()");

static struct ldb_val append(struct fast_key *key, struct ldb_val text)
{
	size_t kept = FAST_MIN(text.length, FAST_KEY_TEXT_MAX);

	fast_put(key->bytes + key->len, text.data, kept);
	key->len += kept;
	if (kept < text.length) {
		struct sha256_ctx sha;

		sha256_init(&sha);
		sha256_update(&sha, text.length, text.data);
		sha256_digest(&sha, SHA256_DIGEST_SIZE, key->bytes + key->len);
		key->len += SHA256_DIGEST_SIZE;
	}
	return fast_val(key->bytes, key->len);
}

struct ldb_val fast_key(struct fast_key *key, enum fast_tag tag,
			struct ldb_val text)
{
	key->bytes[0] = (uint8_t)tag;
	key->len = 1;
	return append(key, text);
}

struct ldb_val fast_key_attribute(struct fast_key *key, uint16_t slot,
				  enum fast_index index, struct ldb_val text)
{
	key->bytes[0] = FAST_TAG_ATTRIBUTE;
	fast_put16(key->bytes + 1, slot);
	key->bytes[3] = (uint8_t)index;
	key->len = FAST_KEY_ATTRIBUTE_HEAD;
	return append(key, text);
}

static struct ldb_val append_hash(struct fast_key *key,
				  const struct fast_meta *meta,
				  struct ldb_val text)
{
	struct sha256_ctx sha;

	sha256_init(&sha);
	sha256_update(&sha, sizeof(meta->secret), meta->secret);
	if (text.length > 0) {
		sha256_update(&sha, text.length, text.data);
	}
	sha256_digest(&sha, HASH_BYTES, key->bytes + key->len);
	key->len += HASH_BYTES;
	return fast_val(key->bytes, key->len);
}

struct ldb_val fast_key_dn(struct fast_key *key, const struct fast_meta *meta,
			   enum fast_tag tag, struct ldb_val fold)
{
	fast_key(key, tag, fast_text(""));
	return append_hash(key, meta, fold);
}

struct ldb_val fast_key_equal(struct fast_key *key,
			      const struct fast_meta *meta,
			      const struct fast_attr *attr,
			      struct ldb_val canonical)
{
	if ((attr->flags & FAST_ATTR_STOCK_INDEXED) == 0) {
		return fast_key_attribute(key, attr->slot, FAST_INDEX_VALUE,
					  canonical);
	}
	fast_key_attribute(key, attr->slot, FAST_INDEX_HASH, fast_text(""));
	return append_hash(key, meta, canonical);
}

struct ldb_val fast_key_named(struct fast_key *key, enum fast_tag tag,
			      const char *name)
{
	struct ldb_val text = fast_val(name, strnlen(name, FAST_KEY_TEXT_MAX));

	key->bytes[0] = (uint8_t)tag;
	key->len = 1 + fast_put_upper(key->bytes + 1, text).length;
	return fast_val(key->bytes, key->len);
}

struct ldb_val fast_profile_key(struct fast_key *key,
				const struct fast_row *row)
{
	key->bytes[0] = FAST_TAG_PROFILE;
	fast_put32(key->bytes + 1, row->descriptor);
	fast_put64(key->bytes + 5, row->descriptor_hash);
	key->bytes[13] = (row->flags & FAST_ROW_HAS_SID) != 0;
	key->len = PROFILE_HEAD;
	return append(key, row->class_name);
}

bool fast_profile_key_read(struct ldb_val key, struct fast_row *row)
{
	if (key.length < PROFILE_HEAD ||
	    key.length > PROFILE_HEAD + FAST_KEY_TEXT_MAX) {
		return false;
	}
	row->descriptor = fast_load32(key.data + 1);
	row->descriptor_hash = fast_load64(key.data + 5);
	row->flags = key.data[13] != 0 ? FAST_ROW_HAS_SID : 0;
	row->class_name =
		fast_val(key.data + PROFILE_HEAD, key.length - PROFILE_HEAD);
	return true;
}

struct ldb_val fast_key_last(struct fast_key *key)
{
	memset(key->bytes + key->len, 0xff, FAST_KEY_MAX - key->len);
	key->len = FAST_KEY_MAX;
	return fast_val(key->bytes, key->len);
}
