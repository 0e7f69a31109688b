/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The file is opened for each line. Slow searches are few, and so no process
 * goes on writing to a log that was rotated, by us or by logrotate.
 */
#include "ldb-fast/stats/slowlog.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define NAME_TEXT 80
#define BASE_TEXT 512
#define LINE_TEXT (FAST_SHAPE_TEXT_MAX + BASE_TEXT + NAME_TEXT + 512)

static void print_base(struct fast_line *line, struct ldb_dn *base, bool values)
{
	int count = 0;

	if (base == NULL) {
		return;
	}
	if (values) {
		const char *text = ldb_dn_get_linearized(base);

		text = text != NULL ? text : "?";
		fast_line_escape(line, text, strnlen(text, BASE_TEXT), "");
		return;
	}
	count = ldb_dn_get_comp_num(base);
	if (count <= 0 && !ldb_dn_is_null(base)) {
		fast_line_add(line, "?");
	}
	for (int i = 0; i < count && !line->full; i++) {
		const char *name = ldb_dn_get_component_name(base, (unsigned)i);

		fast_line_escape(line, name, strlen(name), "");
		fast_line_add(line, i + 1 < count ? "=?," : "=?");
	}
}

static int format_line(char *text, const struct fast_search_report *report,
		       const char *fallback_name, bool values)
{
	const char *name = report->unindexed ? report->unindexed : "none";
	char filter_text[FAST_SHAPE_TEXT_MAX];
	char name_text[NAME_TEXT];
	char base_text[BASE_TEXT];
	char when[32] = "";
	struct fast_line filter =
		fast_line_in(filter_text, sizeof(filter_text));
	struct fast_line unindexed = fast_line_in(name_text, sizeof(name_text));
	struct fast_line base = fast_line_in(base_text, sizeof(base_text));
	uint64_t microseconds = report->nanoseconds / 1000;
	time_t now = time(NULL);
	struct tm utc;

	if (gmtime_r(&now, &utc) != NULL) {
		strftime(when, sizeof(when), "%Y-%m-%dT%H:%M:%SZ", &utc);
	}
	fast_shape_print(&filter, report->tree, values);
	fast_line_escape(&unindexed, name, strnlen(name, NAME_TEXT), " =");
	print_base(&base, report->base, values);

	return snprintf(text, LINE_TEXT,
			"%s pid=%d ms=%" PRIu64 ".%03" PRIu64 " scope=%s"
			" read=%" PRIu64 " returned=%" PRIu64 " fallback=%.64s"
			" unindexed=%s base=\"%s\" filter=\"%s\"\n",
			when, (int)getpid(), microseconds / 1000,
			microseconds % 1000, fast_scope_name(report->scope),
			report->entries_read, report->entries_returned,
			fallback_name != NULL ? fallback_name : "none",
			unindexed.text, base.text, filter.text);
}

/*
 * Of the processes that find the log full, only one may rename it, or the next
 * would put a new, nearly empty log in place of the old one. Closing the file
 * ends the lock.
 */
static bool rotate(const char *path, int fd, const struct stat *opened)
{
	char old[PATH_MAX];
	struct stat named;

	if (flock(fd, LOCK_EX | LOCK_NB) != 0 || lstat(path, &named) != 0 ||
	    named.st_ino != opened->st_ino) {
		return true;
	}
	return snprintf(old, sizeof(old), "%s.old", path) < (int)sizeof(old) &&
	       rename(path, old) == 0;
}

void fast_slowlog_write(const char *path, const struct fast_owner *owner,
			const struct fast_search_report *report,
			const char *fallback_name, bool values)
{
	char text[LINE_TEXT];
	int length = format_line(text, report, fallback_name, values);
	struct stat st;
	int fd = -1;

	if (length <= 0 || length >= LINE_TEXT ||
	    fast_owner_open(path, O_WRONLY | O_APPEND, 0, owner, &fd, &st) !=
		    0) {
		return;
	}
	/* The line that finds the log full is its last. */
	if (st.st_size < FAST_SLOWLOG_MAX_BYTES || rotate(path, fd, &st)) {
		ssize_t written = write(fd, text, (size_t)length);

		(void)written; /* a search does not fail for its log */
	}
	close(fd);
}
