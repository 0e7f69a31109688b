/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Builds a line of printable ASCII, from bytes that a client may have chosen.
 */
#ifndef LDB_FAST_STATS_LINE_H
#define LDB_FAST_STATS_LINE_H

#include <stdbool.h>
#include <stddef.h>

/* text always ends in a NUL, and in "..." once something has not fitted. */
struct fast_line {
	char *text;
	size_t size;
	size_t length;
	bool full;
};

/* An empty line in the caller's buffer, of at least 4 bytes. */
struct fast_line fast_line_in(char *buffer, size_t size);

/* Appends our own text, as it is. */
void fast_line_add(struct fast_line *line, const char *text);

/*
 * Appends another's bytes. Those that are not printable ASCII, or are in
 * special, become \XX as in an LDAP filter. Backslashes and double quotes
 * always do.
 */
void fast_line_escape(struct fast_line *line, const void *bytes, size_t length,
		      const char *special);

#endif
