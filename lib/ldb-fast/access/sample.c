/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/sample.h"

#include "ldb-fast/access/memo.h"
#include "ldb-fast/entry/entry.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/store/postings.h"

/* A descriptor that this many entries share is judged by a few of them. */
#define COMMON 32U
#define TRIES 4U
/* These find what is hidden on a tenth of the entries 99 times in 100. */
#define SAMPLES 64U
#define HIDDEN_SAMPLES 2U
/* The sample is taken again after this many new entries. */
#define GROWTH 256U

struct sampler {
	struct fast_access *access;
	struct fast_db *db;
	struct fast_name attribute;
	struct fast_entry *entry;
};

static bool hides_value(const struct sampler *s, uint32_t id)
{
	struct fast_row row = {.db = s->db};
	struct ldb_message_element el;
	uint64_t profile = 0;

	if (!fast_row_peek(s->db->view.txn, id, &row) ||
	    (row.flags & FAST_ROW_DELETED) != 0) {
		return false;
	}
	profile = fast_access_profile(s->access, &row);
	if (fast_access_readable(s->access, profile, &row, s->attribute.text) &&
	    fast_access_visible(s->access, profile, &row)) {
		return false;
	}
	fast_entry_select(s->entry, &row);
	return !fast_entry_find(s->entry, s->attribute, &el) || el.name != NULL;
}

static bool some_hide(const struct sampler *s, const struct fast_group *group)
{
	const size_t tries = FAST_MIN(group->count, TRIES);
	size_t hidden = 0;

	for (size_t i = 0; i < tries; i++) {
		size_t at = group->count * i / tries;

		hidden += hides_value(
			s, fast_load32(group->ids + at * sizeof(uint32_t)));
	}
	return hidden > 0 && hidden * 2 >= tries;
}

static bool common_descriptor_hides(const struct sampler *s)
{
	struct ldb_val last = {0};
	uint64_t users = 0;
	struct fast_group group;
	struct fast_scan scan;
	struct fast_key from;
	struct fast_key to;

	fast_key(&to, FAST_TAG_USERS, fast_text(""));
	fast_scan_start(&scan, s->db->view.txn,
			fast_key(&from, FAST_TAG_USERS, fast_text("")),
			fast_key_last(&to));
	scan.shares_cursor = true;
	while (fast_scan_next(&scan, &group)) {
		bool judged = false;

		users = fast_same(group.key, last) ? users : 0;
		last = group.key;
		judged = users >= COMMON;
		users += group.count;
		if (!judged && users >= COMMON && some_hide(s, &group)) {
			return true;
		}
	}
	return false;
}

/* A hidden OU, or an ACE on each entry, leaves no common descriptor to find. */
static bool scattered_entries_hide(const struct sampler *s)
{
	const uint32_t step = s->db->view.meta.last_id / SAMPLES + 1;
	unsigned hidden = 0;

	for (uint32_t i = 0; i < SAMPLES && hidden < HIDDEN_SAMPLES; i++) {
		hidden += hides_value(
			s,
			i * step + 1 +
				(uint32_t)(fast_hash(&i, sizeof(i), 0) % step));
	}
	return hidden == HIDDEN_SAMPLES;
}

static bool sample(struct fast_access *access, struct fast_db *db,
		   struct fast_name attribute)
{
	const struct sampler s = {access, db, attribute, fast_entry_new()};
	bool hidden = s.entry == NULL || common_descriptor_hides(&s) ||
		      scattered_entries_hide(&s);

	fast_entry_free(s.entry);
	return hidden;
}

bool fast_is_widely_hidden(struct fast_access *access, struct fast_db *db,
			   struct fast_name attribute)
{
	const struct fast_meta *meta = &db->view.meta;
	struct fast_table *table = &access->ctx->memo->samples;
	/* A changed ACL nearly always brings a new descriptor. */
	const uint64_t key[] = {
		meta->epoch,
		meta->last_descriptor,
		meta->last_id / GROWTH,
		fast_catalogue_find(db->store.catalogue, attribute)->slot,
	};
	const uint64_t *known = fast_table_find(table, key, sizeof(key));
	bool hidden = false;

	if (known != NULL) {
		return *known != 0;
	}
	hidden = sample(access, db, attribute);
	if (!access->failed && !access->ctx->lock.spoiled) {
		fast_memo_put(table, fast_val(key, sizeof(key)), hidden);
	}
	return hidden;
}
