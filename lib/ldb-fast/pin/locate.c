/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/pin/locate.h"

#include "ldb-fast/samba/token.h"
#include "ldb-fast/pin/pin.h"
#include "ldb-fast/pin/reads.h"

#define ABSENT_MAX 2048

struct query {
	enum fast_identifier by;
	struct ldb_val value;
	bool with_deleted;
	uint8_t key[1 + FAST_SID_MAX]; /* by, and then value */
	struct fast_row *found;
	int count;
};

static void take(struct query *q, const struct fast_row *row)
{
	if (q->with_deleted || (row->flags & FAST_ROW_DELETED) == 0) {
		*q->found = *row;
		q->count++;
	}
}

/* These return 0 if the file has none, not even a deleted one, or -1. */
static int take_by_guid(struct query *q, struct fast_file *file)
{
	struct fast_row row;

	/* Stock files a DC's entries by GUID, so no file has one twice. */
	if (!fast_snapshot_find_guid(&file->snapshot, q->value.data, &row)) {
		return 0;
	}
	take(q, &row);
	return 1;
}

static int take_by_sid(struct query *q, struct fast_file *file)
{
	struct fast_arena arena = {0};
	struct fast_ids ids = {0};
	struct fast_row row;
	bool ok = fast_snapshot_ids(&file->snapshot, "objectSid", q->value,
				    &arena, &ids);

	for (uint32_t i = 0; ok && i < ids.count; i++) {
		ok = fast_snapshot_row(&file->snapshot, ids.ids[i], &row);
		if (ok) {
			take(q, &row);
		}
	}
	fast_arena_free(&arena);
	return ok ? (int)ids.count : -1;
}

static const char *attribute_of(enum fast_identifier by)
{
	return by == FAST_BY_GUID ? "objectGUID" : "objectSid";
}

static bool is_well_indexed(const struct fast_snapshot *snapshot,
			    enum fast_identifier by)
{
	const struct fast_name name = fast_name(attribute_of(by));
	const struct fast_attr *attr =
		fast_catalogue_find(snapshot->catalogue, name);

	return attr != NULL && (attr->flags & FAST_ATTR_INDEXED) != 0 &&
	       !fast_attrs_has(&snapshot->malformed, name);
}

/* The table, emptied if the file has changed. NULL if its state is unknown. */
static struct fast_table *absent_from(struct fast_file *file)
{
	const struct fast_stamp *stamp = NULL;

	if (fast_pin_obstacle(file) == FAST_ANSWERED) {
		stamp = fast_file_stamp(file);
	}
	if (stamp == NULL) {
		return NULL;
	}
	if (file->absent.count == ABSENT_MAX ||
	    memcmp(stamp, &file->absent_stamp, sizeof(*stamp)) != 0) {
		fast_table_free(&file->absent);
		file->absent_stamp = *stamp;
	}
	return &file->absent;
}

static int take_from(struct query *q, struct fast_file *file)
{
	int count = 0;

	if (fast_pin(file) != FAST_ANSWERED ||
	    !is_well_indexed(&file->snapshot, q->by)) {
		return -1;
	}
	count = q->by == FAST_BY_GUID ? take_by_guid(q, file)
				      : take_by_sid(q, file);
	fast_reads_note_value(file, attribute_of(q->by), q->value);
	return fast_pin_check(file) == FAST_ANSWERED ? count : -1;
}

/*
 * Most files lack a given identifier and seldom change. That is remembered, so
 * that they need no snapshot, unless the lookup is to be noted.
 */
static bool look_in(struct query *q, struct fast_file *file)
{
	const size_t len = 1 + q->value.length;
	struct fast_table *absent = absent_from(file);
	int count = 0;

	if (absent == NULL) {
		return false;
	}
	if (fast_table_find(absent, q->key, len) != NULL) {
		return file->session->reads == NULL || take_from(q, file) == 0;
	}
	count = take_from(q, file);
	if (count == 0) {
		fast_table_add(absent, q->key, len, 0);
	}
	return count >= 0;
}

int fast_locate(struct fast_session *session, enum fast_identifier by,
		struct ldb_val value, bool with_deleted, struct fast_row *row)
{
	struct query q = {
		.by = by,
		.value = value,
		.with_deleted = with_deleted,
		.key = {(uint8_t)by},
		.found = row,
	};

	if (!fast_session_is_ready(session)) {
		return -1;
	}
	fast_put(q.key + 1, value.data, value.length);
	for (struct fast_file *file = fast_files_with_stores(session);
	     file != NULL; file = file->next) {
		if (!look_in(&q, file)) {
			return -1;
		}
	}
	return q.count;
}
