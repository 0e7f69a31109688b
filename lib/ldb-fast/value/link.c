/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/value/link.h"

#include <endian.h>

#define GUID_TEXT 36

static const char flags_name[] = "<RMD_FLAGS=";
static const char sid_name[] = "<SID=S-1-";

static bool parse_guid(const uint8_t text[GUID_TEXT], uint8_t guid[16])
{
	/* Where each byte's digits are: three fields are little-endian. */
	static const uint8_t places[16] = {6,  4,  2,  0,  11, 9,  16, 14,
					   19, 21, 24, 26, 28, 30, 32, 34};
	/* A hex digit's value plus 16, so that 0 marks a non-digit. */
	static const uint8_t digits[UINT8_MAX + 1] = {
		['0'] = 16, 17, 18,	    19, 20, 21, 22, 23,
		24,	    25, ['a'] = 26, 27, 28, 29, 30, 31,
	};
	unsigned valid = 16;

	for (size_t i = 0; i < 16; i++) {
		const unsigned high = digits[text[places[i]]];
		const unsigned low = digits[text[places[i] + 1]];

		valid &= high & low;
		guid[i] = (uint8_t)(high << 4 | (low & 15));
	}
	return valid != 0 && text[8] == '-' && text[13] == '-' &&
	       text[18] == '-' && text[23] == '-';
}

bool fast_link_guid(struct ldb_val value, uint8_t guid[16])
{
	static const char name[] = "<GUID=";
	const size_t head = strlen(name);

	return value.length > head + GUID_TEXT &&
	       memcmp(value.data, name, head) == 0 &&
	       value.data[head + GUID_TEXT] == '>' &&
	       parse_guid(value.data + head, guid);
}

static bool starts_with(const uint8_t *at, const uint8_t *end, const char *text)
{
	const size_t len = strlen(text);

	return (size_t)(end - at) >= len && memcmp(at, text, len) == 0;
}

/* at is where flags_name begins. */
static uint32_t read_flags(const uint8_t *at, const uint8_t *end)
{
	uint32_t flags = 0;

	for (at += strlen(flags_name); at < end && *at >= '0' && *at <= '9';
	     at++) {
		flags = flags * 10 + (uint32_t)(*at - '0');
	}
	return at < end && *at == '>' ? flags : 0;
}

/* Samba writes no other F before it, and memchr() is quicker than memmem(). */
uint32_t fast_link_flags(struct ldb_val value)
{
	const size_t before_f = strlen("<RMD_");
	const uint8_t *end = value.data + value.length;

	for (size_t from = before_f; from < value.length;) {
		const uint8_t *f =
			memchr(value.data + from, 'F', value.length - from);

		if (f == NULL) {
			break;
		}
		if (starts_with(f - before_f, end, flags_name)) {
			return read_flags(f - before_f, end);
		}
		from = (size_t)(f - value.data) + 1;
	}
	return 0;
}

struct ldb_val fast_link_dn(struct ldb_val value)
{
	const uint8_t *end = value.data + value.length;
	const uint8_t *last = NULL;

	if (value.length == 0 || memchr(value.data, '\0', value.length)) {
		return fast_val(NULL, 0);
	}
	if (value.data[0] != '<') {
		return value;
	}
	last = memrchr(value.data, '>', value.length);
	return last == NULL || end - last < 3 || last[1] != ';'
		       ? fast_val(NULL, 0)
		       : fast_val(last + 2, (size_t)(end - last) - 2);
}

bool fast_link_split(struct ldb_val value, struct fast_link *link)
{
	const uint8_t *end = value.data + value.length;
	const uint8_t *at = NULL;

	if (value.length <= FAST_LINK_GUID_PART ||
	    value.data[FAST_LINK_GUID_PART - 1] != ';' ||
	    !fast_link_guid(value, link->guid)) {
		return false;
	}
	at = value.data + FAST_LINK_GUID_PART;
	link->sid_part = fast_val(at, 0);
	while (*at == '<') {
		const uint8_t *close = memchr(at, '>', (size_t)(end - at));

		if (close == NULL || end - close < 3 || close[1] != ';') {
			return false;
		}
		if (link->sid_part.length == 0 &&
		    starts_with(at, end, sid_name)) {
			link->sid_part = fast_val(at, (size_t)(close + 2 - at));
		} else if (!starts_with(at, end, "<RMD_")) {
			return false;
		}
		at = close + 2;
	}
	link->dn = fast_val(at, (size_t)(end - at));
	return memchr(at, '>', link->dn.length) == NULL &&
	       memchr(value.data, '\0', value.length) == NULL;
}

/* Returns what follows, or NULL. To Samba, a leading zero can mean octal. */
static const uint8_t *read_number(const uint8_t *at, const uint8_t *end,
				  uint32_t *number)
{
	const uint8_t *start = at;
	uint64_t n = 0;

	while (at < end && *at >= '0' && *at <= '9' && n <= UINT32_MAX) {
		n = n * 10 + (uint64_t)(*at++ - '0');
	}
	*number = (uint32_t)n;
	return at == start || at == end || n > UINT32_MAX ||
			       (*start == '0' && at > start + 1)
		       ? NULL
		       : at;
}

size_t fast_link_sid(struct ldb_val text, uint8_t sid[FAST_SID_MAX])
{
	const uint8_t *end = text.data + text.length;
	const uint8_t *at = NULL;
	size_t len = FAST_SID_HEAD;
	uint32_t number = 0;

	if (starts_with(text.data, end, sid_name)) {
		at = read_number(text.data + strlen(sid_name), end, &number);
	}
	memset(sid, 0, FAST_SID_HEAD);
	sid[0] = 1;
	fast_put32(sid + 4, htobe32(number));
	while (at != NULL && *at == '-' && len < FAST_SID_MAX) {
		at = read_number(at + 1, end, &number);
		fast_put32(sid + len, htole32(number));
		len += 4;
		sid[1]++;
	}
	return at != NULL && *at == '>' ? len : 0;
}

static uint8_t *put_hex(uint8_t *at, const char *name, const uint8_t *bytes,
			size_t len)
{
	static const uint8_t digits[] = "0123456789abcdef";

	at = fast_put(at, name, strlen(name));
	for (size_t i = 0; i < len; i++) {
		*at++ = digits[bytes[i] >> 4];
		*at++ = digits[bytes[i] & 15];
	}
	return fast_put(at, ">;", 2);
}

size_t fast_link_hex(const struct fast_link *link,
		     uint8_t out[FAST_LINK_HEX_MAX])
{
	uint8_t *at = put_hex(out, "<GUID=", link->guid, sizeof(link->guid));
	uint8_t sid[FAST_SID_MAX];
	size_t len = 0;

	if (link->sid_part.length == 0) {
		return (size_t)(at - out);
	}
	len = fast_link_sid(link->sid_part, sid);
	return len == 0 ? 0 : (size_t)(put_hex(at, "<SID=", sid, len) - out);
}
