/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/stats/line.h"

#include <string.h>

static const char ellipsis[] = "...";

struct fast_line fast_line_in(char *buffer, size_t size)
{
	buffer[0] = '\0';
	return (struct fast_line){.text = buffer, .size = size};
}

void fast_line_add(struct fast_line *line, const char *text)
{
	size_t length = strlen(text);

	if (line->full) {
		return;
	}
	if (length > line->size - sizeof(ellipsis) - line->length) {
		line->full = true;
		text = ellipsis;
		length = strlen(ellipsis);
	}
	memcpy(line->text + line->length, text, length + 1);
	line->length += length;
}

void fast_line_escape(struct fast_line *line, const void *bytes, size_t length,
		      const char *special)
{
	static const char digits[] = "0123456789ABCDEF";

	for (size_t i = 0; i < length && !line->full; i++) {
		unsigned char c = ((const unsigned char *)bytes)[i];
		const char escaped[] = {'\\', digits[c / 16], digits[c % 16],
					0};
		const char plain[] = {(char)c, 0};
		bool safe = c >= ' ' && c <= '~' && c != '\\' && c != '"' &&
			    strchr(special, c) == NULL;

		fast_line_add(line, safe ? plain : escaped);
	}
}
