/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/value/link.h"

#define GUID_TEXT 36

static const char flags_name[] = "<RMD_FLAGS=";

static int hex_digit(uint8_t c)
{
	if (c >= '0' && c <= '9') {
		return c - '0';
	}
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static bool parse_guid(const uint8_t text[GUID_TEXT], uint8_t guid[16])
{
	/* Where each byte's digits are: three fields are little-endian. */
	static const uint8_t places[16] = {6,  4,  2,  0,  11, 9,  16, 14,
					   19, 21, 24, 26, 28, 30, 32, 34};

	for (size_t i = 0; i < 16; i++) {
		int high = hex_digit(text[places[i]]);
		int low = hex_digit(text[places[i] + 1]);

		if (high < 0 || low < 0) {
			return false;
		}
		guid[i] = (uint8_t)(high * 16 + low);
	}
	return text[8] == '-' && text[13] == '-' && text[18] == '-' &&
	       text[23] == '-';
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

uint32_t fast_link_flags(struct ldb_val value)
{
	const uint8_t *at = memmem(value.data, value.length, flags_name,
				   strlen(flags_name));

	return at == NULL ? 0 : read_flags(at, value.data + value.length);
}

bool fast_link_split(struct ldb_val value, struct fast_link *link)
{
	const uint8_t *end = value.data + value.length;
	const uint8_t *flags = NULL;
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
		if (starts_with(at, end, "<RMD_")) {
			if (flags == NULL && starts_with(at, end, flags_name)) {
				flags = at;
			}
		} else if (link->sid_part.length == 0 &&
			   starts_with(at, end, "<SID=S-1-")) {
			link->sid_part = fast_val(at, (size_t)(close + 2 - at));
		} else {
			return false;
		}
		at = close + 2;
	}
	link->flags = flags == NULL ? 0 : read_flags(flags, end);
	link->dn = fast_val(at, (size_t)(end - at));
	return memchr(at, '>', link->dn.length) == NULL &&
	       memchr(value.data, '\0', value.length) == NULL;
}
