/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Unaligned loads and stores, ordering and hashing of byte strings. */
#ifndef LDB_FAST_UTIL_BYTES_H
#define LDB_FAST_UTIL_BYTES_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>
#include <time.h>

#include <ldb.h>

#ifndef XXH_INLINE_ALL
#define XXH_INLINE_ALL
#endif
#ifdef __clang_analyzer__
uint64_t XXH3_64bits_withSeed(const void *data, size_t len, uint64_t seed);
#else
#include <xxhash.h>
#endif

#define FAST_ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define FAST_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FAST_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline uint16_t fast_load16(const uint8_t *p)
{
	uint16_t v = 0;

	memcpy(&v, p, sizeof(v));
	return v;
}

static inline uint32_t fast_load32(const uint8_t *p)
{
	uint32_t v = 0;

	memcpy(&v, p, sizeof(v));
	return v;
}

static inline uint64_t fast_load64(const uint8_t *p)
{
	uint64_t v = 0;

	memcpy(&v, p, sizeof(v));
	return v;
}

/* The fast_put functions return the address after what they wrote. */
static inline uint8_t *fast_put(uint8_t *p, const void *data, size_t len)
{
	if (len > 0) {
		memcpy(p, data, len);
	}
	return p + len;
}

static inline uint8_t *fast_put16(uint8_t *p, uint16_t v)
{
	return fast_put(p, &v, sizeof(v));
}

static inline uint8_t *fast_put32(uint8_t *p, uint32_t v)
{
	return fast_put(p, &v, sizeof(v));
}

static inline uint8_t *fast_put64(uint8_t *p, uint64_t v)
{
	return fast_put(p, &v, sizeof(v));
}

/* For tables and for noticing damage. No answer may rest on it alone. */
static inline uint64_t fast_hash(const void *data, size_t len, uint64_t seed)
{
	return XXH3_64bits_withSeed(data, len, seed);
}

static inline int fast_compare(const uint8_t *a, size_t a_len, const uint8_t *b,
			       size_t b_len)
{
	size_t common = FAST_MIN(a_len, b_len);
	size_t at = 0;

	/* Keys are short, so a call to memcmp() would be most of the cost. */
	for (; at + sizeof(uint64_t) <= common; at += sizeof(uint64_t)) {
		uint64_t x = fast_load64(a + at);
		uint64_t y = fast_load64(b + at);

		if (x != y) {
			return be64toh(x) < be64toh(y) ? -1 : 1;
		}
	}
	for (; at < common; at++) {
		if (a[at] != b[at]) {
			return a[at] - b[at];
		}
	}
	return (a_len > b_len) - (a_len < b_len);
}

/* A view of bytes that the caller promises not to write through. */
static inline struct ldb_val fast_val(const void *data, size_t len)
{
	return (struct ldb_val){.data = (uint8_t *)data, .length = len};
}

static inline struct ldb_val fast_text(const char *text)
{
	return fast_val(text, strlen(text));
}

static inline bool fast_starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static inline bool fast_same(struct ldb_val a, struct ldb_val b)
{
	return a.length == b.length &&
	       (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline uint8_t fast_upper(uint8_t c)
{
	return c >= 'a' && c <= 'z' ? (uint8_t)(c - 'a' + 'A') : c;
}

static inline struct ldb_val fast_put_upper(uint8_t *out, struct ldb_val text)
{
	for (size_t i = 0; i < text.length; i++) {
		out[i] = fast_upper(text.data[i]);
	}
	return fast_val(out, text.length);
}

static inline uint64_t fast_clock(clockid_t clock)
{
	struct timespec now = {0};

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* False if they are the same. */
static inline bool fast_ends_with(struct ldb_val text, struct ldb_val end)
{
	return text.length > end.length &&
	       fast_same(fast_val(text.data + text.length - end.length,
				  end.length),
			 end);
}

#endif
