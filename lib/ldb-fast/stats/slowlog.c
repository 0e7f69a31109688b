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
#define ATTRS_TEXT 512
#define FIELDS_TEXT \
	(FAST_SHAPE_TEXT_MAX + BASE_TEXT + ATTRS_TEXT + NAME_TEXT + 256)
#define LINE_TEXT (FIELDS_TEXT + 2 * FAST_NAME_TEXT + 128)

/* Nanoseconds as milliseconds. printf's own decimal point follows the locale.
 */
#define MS_FORMAT "%" PRIu64 ".%03" PRIu64
#define MS_PARTS(ns) (ns) / 1000000, (ns) / 1000 % 1000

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

static void print_attrs(struct fast_line *line, const char *const *attrs)
{
	if (attrs == NULL) {
		fast_line_add(line, "*");
		return;
	}
	for (size_t i = 0; attrs[i] != NULL && !line->full; i++) {
		fast_line_add(line, i > 0 ? "," : "");
		fast_line_escape(line, attrs[i], strnlen(attrs[i], NAME_TEXT),
				 ", ");
	}
}

static int format_line(char *text, uint64_t nanoseconds, const char *fields,
		       const struct fast_who *who)
{
	time_t now = time(NULL);
	char when[32] = "";
	struct tm utc;

	if (gmtime_r(&now, &utc) != NULL) {
		strftime(when, sizeof(when), "%Y-%m-%dT%H:%M:%SZ", &utc);
	}
	return snprintf(text, LINE_TEXT,
			"%s pid=%d ms=" MS_FORMAT
			" %s service=%s client=%s account=\"%s\"\n",
			when, (int)getpid(), MS_PARTS(nanoseconds), fields,
			fast_service_name(who->service),
			who->client.hash != 0 ? who->client.text : "none",
			who->account.text);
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

static void append(const struct fast_slowlog *log, uint64_t nanoseconds,
		   const char *fields, const struct fast_who *who)
{
	const char *path = log->path;
	char text[LINE_TEXT];
	int length = format_line(text, nanoseconds, fields, who);
	struct stat st;
	int fd = -1;

	if (path == NULL || length <= 0 || length >= LINE_TEXT ||
	    fast_owner_open(path, O_WRONLY | O_APPEND, 0, log->owner, &fd,
			    &st) != 0) {
		return;
	}
	/* The line that finds the log full is its last. */
	if (st.st_size < FAST_SLOWLOG_MAX_BYTES || rotate(path, fd, &st)) {
		ssize_t written = write(fd, text, (size_t)length);

		(void)written; /* a search does not fail for its log */
	}
	close(fd);
}

void fast_slowlog_search(const struct fast_slowlog *log,
			 const struct fast_search_report *report,
			 const char *fallback_name)
{
	const char *name = report->unindexed ? report->unindexed : "none";
	char filter_text[FAST_SHAPE_TEXT_MAX];
	char attrs_text[ATTRS_TEXT];
	char name_text[NAME_TEXT];
	char base_text[BASE_TEXT];
	char fields[FIELDS_TEXT];
	struct fast_line filter =
		fast_line_in(filter_text, sizeof(filter_text));
	struct fast_line attrs = fast_line_in(attrs_text, sizeof(attrs_text));
	struct fast_line unindexed = fast_line_in(name_text, sizeof(name_text));
	struct fast_line base = fast_line_in(base_text, sizeof(base_text));

	fast_shape_print(&filter, report->tree, log->values);
	fast_line_escape(&unindexed, name, strnlen(name, NAME_TEXT), " =");
	print_base(&base, report->base, log->values);
	print_attrs(&attrs, report->attrs);
	(void)snprintf(fields, sizeof(fields),
		       "scope=%s read=%" PRIu64 " returned=%" PRIu64
		       " fallback=%.64s unindexed=%s base=\"%s\" filter=\"%s\""
		       " attrs=\"%s\" checked=%s",
		       fast_scope_name(report->scope), report->entries_read,
		       report->entries_returned,
		       fallback_name != NULL ? fallback_name : "none",
		       unindexed.text, base.text, filter.text, attrs.text,
		       report->checked ? "yes" : "no");
	append(log, report->nanoseconds, fields, report->who);
}

void fast_slowlog_transaction(const struct fast_slowlog *log,
			      const struct fast_write_report *report)
{
	char dn_text[BASE_TEXT];
	char fields[FIELDS_TEXT];
	struct fast_line dn = fast_line_in(dn_text, sizeof(dn_text));

	print_base(&dn, report->dn, log->values);
	(void)snprintf(fields, sizeof(fields),
		       "held_ms=" MS_FORMAT " waited_ms=" MS_FORMAT
		       " others_waited_ms=" MS_FORMAT " writes=%" PRIu64
		       " committed=%s write=\"%s\" dn=\"%s\"",
		       MS_PARTS(report->held_ns), MS_PARTS(report->waited_ns),
		       MS_PARTS(report->others_waited_ns), report->writes,
		       report->committed ? "yes" : "no", report->shape,
		       dn.text);
	append(log, report->waited_ns + report->held_ns, fields, report->who);
}
