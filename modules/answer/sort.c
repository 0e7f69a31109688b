/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Sorts the hits before any message is built. When they are a good part of the
 * file, their values come from the attribute's index, and no entry is read.
 */
#include "modules/answer/sort.h"

#include <stdlib.h>

#include "ldb-fast/access/access.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/store/postings.h"

/* Reading an entry costs about as much as passing this many postings. */
#define POSTINGS_PER_ENTRY 16

/* Of sorting. A third is needed only where stock has no single order. */
#define ROUNDS_MAX 4

/* Bits for the two attributes that access is asked about. */
#define KEY_BIT 1U
#define GUID_BIT 2U

enum source {
	FROM_NOWHERE, /* the entry has no value, or has yet to be looked at */
	FROM_INDEX,
	FROM_ENTRY,
	FROM_HIDDEN
};

struct item {
	struct fast_hit *hit;
	struct ldb_val value; /* followed by a NUL; its data may be NULL */
	enum source source;
	uint32_t rank;	/* in the order asked for; ties have the same */
	bool is_simple; /* upper-case text, in the order of its bytes */
};

struct sorter {
	struct fast_plan *plan;
	struct fast_search *search;
	const struct ldb_schema_attribute *handler;
	enum fast_kind kind;
	struct item *items; /* in the order of their keys */
	struct item **list;
	uint32_t listed;
	TALLOC_CTX *scratch;
};

/* Printable ASCII, with no space that a comparison would pass over. */
static bool is_simple(struct ldb_val text)
{
	uint8_t last = ' ';

	for (size_t i = 0; i < text.length; i++) {
		const uint8_t c = text.data[i];

		if (c < ' ' || c > '~' || (c == ' ' && last == ' ')) {
			return false;
		}
		last = c;
	}
	return last != ' ';
}

static bool set_value(struct sorter *s, struct item *item, struct ldb_val value)
{
	uint8_t *copy =
		fast_arena_dup(&s->search->arena, value.data, value.length);

	item->value = fast_val(copy, value.length);
	item->is_simple = s->kind == FAST_KIND_TEXT && is_simple(value) &&
			  s->search->snapshot->syntaxes->ascii_dns;
	if (copy != NULL && item->is_simple && item->source != FROM_INDEX) {
		fast_put_upper(copy, value);
	}
	return copy != NULL ||
	       fast_search_refuse(s->search, FAST_FALLBACK_MEMORY, NULL);
}

static void hide_unreadable(struct sorter *s)
{
	const struct fast_plan *plan = s->plan;
	struct fast_question question = {0};
	uint64_t hidden = 0;

	fast_question_add(plan->access, &question, plan->order->attribute.text);
	if (plan->listing != NULL && plan->listing->hides_guids) {
		fast_question_add(plan->access, &question, "objectGUID");
	}
	for (uint32_t i = 0; i < plan->hit_count; i++) {
		struct fast_hit *hit = s->items[i].hit;

		hidden = fast_access_unreadable(plan->access, hit->profile,
						&hit->row, &question);
		if ((hidden & KEY_BIT) != 0) {
			s->items[i].source = FROM_HIDDEN;
		}
		if ((hidden & GUID_BIT) != 0) {
			memset(hit->guid, 0, FAST_GUID_SIZE);
		}
	}
}

/* places has each hit's number + 1, by its id. */
static bool take_run(struct sorter *s, const uint32_t *places,
		     const struct fast_id_run *run, size_t head)
{
	const struct ldb_val text =
		fast_val(run->key.data + head, run->key.length - head);

	for (uint32_t i = 0; i < run->count; i++) {
		const uint32_t id = fast_run_id(run, i);
		struct item *item = NULL;

		if (id > s->search->snapshot->meta.last_id || places[id] == 0) {
			continue;
		}
		item = &s->items[places[id] - 1];
		/* No index says which of several values is the first. */
		if (item->source == FROM_INDEX ||
		    (item->source == FROM_NOWHERE &&
		     (text.length >= FAST_KEY_TEXT_MAX || !is_simple(text)))) {
			item->source = FROM_ENTRY;
		} else if (item->source == FROM_NOWHERE) {
			item->source = FROM_INDEX;
			s->list[s->listed++] = item;
			if (!set_value(s, item, text)) {
				return false;
			}
		}
	}
	return true;
}

static bool read_index(struct sorter *s, const struct fast_attr *attr)
{
	const struct fast_snapshot *snapshot = s->search->snapshot;
	uint32_t *places =
		fast_search_alloc(s->search, ((size_t)snapshot->meta.last_id +
					      1) * sizeof(*places));
	struct fast_id_run run;
	struct fast_scan scan;
	struct fast_key from;
	struct fast_key to;
	const struct ldb_val first = fast_key_attribute(
		&from, attr->slot, FAST_INDEX_VALUE, fast_text(""));
	bool ok = places != NULL;

	for (uint32_t i = 0; ok && i < s->plan->hit_count; i++) {
		const uint32_t id = s->items[i].hit->row.id;

		ok = id <= snapshot->meta.last_id ||
		     fast_search_refuse(s->search, FAST_FALLBACK_STORE, NULL);
		places[ok ? id : 0] = i + 1;
	}
	to = from;
	fast_scan_start(&scan, snapshot->txn, first, fast_key_last(&to));
	while (ok && fast_scan_next(&scan, &run)) {
		ok = take_run(s, places, &run, first.length);
	}
	return ok;
}

static bool read_entry(struct sorter *s, struct item *item,
		       struct fast_entry *entry)
{
	struct ldb_message_element el;

	fast_entry_select(entry, &item->hit->row);
	if (!fast_entry_find(entry, s->plan->order->attribute, &el)) {
		return fast_search_refuse(s->search, FAST_FALLBACK_STORE, NULL);
	}
	return el.num_values == 0 || set_value(s, item, el.values[0]);
}

static bool is_worth_the_index(const struct sorter *s,
			       const struct fast_attr *attr)
{
	const struct fast_snapshot *snapshot = s->search->snapshot;

	return attr != NULL && (attr->flags & FAST_ATTR_INDEXED) != 0 &&
	       attr->kind == FAST_KIND_TEXT && s->kind == FAST_KIND_TEXT &&
	       s->plan->scope->narrows &&
	       !fast_attrs_has(&snapshot->malformed, attr->name) &&
	       (uint64_t)s->plan->hit_count * POSTINGS_PER_ENTRY >=
		       snapshot->meta.last_id;
}

/* Lists the items that have a value. Those from the index come in its order. */
static bool read_values(struct sorter *s, const struct fast_attr *attr,
			struct fast_entry *entry)
{
	const bool indexed = is_worth_the_index(s, attr);
	uint32_t kept = 0;

	if (indexed && !read_index(s, attr)) {
		return false;
	}
	for (uint32_t i = 0; i < s->listed; i++) {
		if (s->list[i]->source == FROM_INDEX) {
			s->list[kept++] = s->list[i];
		}
	}
	s->listed = kept;
	for (uint32_t i = 0; i < s->plan->hit_count; i++) {
		struct item *item = &s->items[i];

		if (item->source != (indexed ? FROM_ENTRY : FROM_NOWHERE)) {
			continue;
		}
		item->value.data = NULL;
		if (!read_entry(s, item, entry)) {
			return false;
		}
		if (item->value.data != NULL) {
			s->list[s->listed++] = item;
		}
	}
	return true;
}

static int compare(const void *left, const void *right, void *data)
{
	const struct item *a = *(struct item *const *)left;
	const struct item *b = *(struct item *const *)right;
	const struct sorter *s = data;

	if (a->is_simple && b->is_simple) {
		return fast_compare(a->value.data, a->value.length,
				    b->value.data, b->value.length);
	}
	return s->handler->syntax->comparison_fn(
		s->search->session->ldb, s->scratch, &a->value, &b->value);
}

static bool is_sorted(struct sorter *s)
{
	for (uint32_t i = 1; i < s->listed; i++) {
		if (compare(&s->list[i - 1], &s->list[i], s) > 0) {
			return false;
		}
	}
	return true;
}

/*
 * A key has lost its value's trailing space, and Samba 4.17 compares that with
 * a neighbour's next byte if it is not plain. Returns whether any was read.
 */
static bool read_neighbours(struct sorter *s, struct fast_entry *entry)
{
	bool any = false;

	for (uint32_t i = 0; i < s->listed; i++) {
		struct item *item = s->list[i];

		if (item->source == FROM_INDEX &&
		    ((i > 0 && !s->list[i - 1]->is_simple) ||
		     (i + 1 < s->listed && !s->list[i + 1]->is_simple))) {
			item->source = FROM_ENTRY;
			any = true;
			if (!read_entry(s, item, entry)) {
				return false;
			}
		}
	}
	return any;
}

/* An item, small enough for ldb_qsort(), which swaps a byte at a time. */
struct ranked {
	uint32_t rank;
	uint32_t item;
};

static int compare_ranks(void *left, void *right, void *data)
{
	const struct ranked *a = left;
	const struct ranked *b = right;

	return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Ranks the items from 0, those without a value last. True if any two tie. */
static bool rank(struct sorter *s)
{
	const bool reverse = s->plan->order->reverse;
	bool has_ties = s->plan->hit_count - s->listed > 1;
	uint32_t first = 0;

	for (uint32_t i = 0; i < s->plan->hit_count; i++) {
		s->items[i].rank = s->listed;
	}
	for (uint32_t i = 0; i < s->listed; i++) {
		if (i > 0 && compare(&s->list[i - 1], &s->list[i], s) == 0) {
			has_ties = true;
		} else {
			first = i;
		}
		s->list[i]->rank = reverse ? s->listed - 1 - first : first;
	}
	return has_ties;
}

/*
 * Samba's server_sort uses ldb_qsort(), which is not stable. So ties get their
 * order from the same function, with the same start and the same comparisons.
 */
static void relink(struct sorter *s)
{
	struct fast_plan *plan = s->plan;
	struct ranked *order =
		fast_search_alloc(s->search, plan->hit_count * sizeof(*order));
	struct fast_hit **end = &plan->hits;
	const bool has_ties = rank(s);

	if (order == NULL) {
		return;
	}
	for (uint32_t i = 0; i < plan->hit_count; i++) {
		const uint32_t place = s->items[i].rank;

		order[has_ties ? i : place] = (struct ranked){place, i};
	}
	if (has_ties) {
		ldb_qsort(order, plan->hit_count, sizeof(*order), NULL,
			  compare_ranks);
	}
	for (uint32_t i = 0; i < plan->hit_count; i++) {
		*end = s->items[order[i].item].hit;
		end = &(*end)->next;
	}
	*end = NULL;
}

static void sort(struct sorter *s, const struct fast_attr *attr,
		 struct fast_entry *entry)
{
	struct fast_plan *plan = s->plan;
	struct fast_hit *hit = plan->hits;
	unsigned rounds = 0;

	s->items = fast_search_alloc(s->search,
				     plan->hit_count * sizeof(*s->items));
	s->list = fast_search_alloc(s->search,
				    plan->hit_count * sizeof(struct item *));
	s->scratch = talloc_new(NULL);
	if (s->items == NULL || s->list == NULL || s->scratch == NULL) {
		fast_search_refuse(s->search, FAST_FALLBACK_MEMORY, NULL);
		return;
	}
	for (uint32_t i = 0; hit != NULL; hit = hit->next) {
		s->items[i++].hit = hit;
	}
	if (plan->access != NULL) {
		hide_unreadable(s);
	}
	if (!read_values(s, attr, entry)) {
		return;
	}
	do {
		if (!is_sorted(s)) {
			qsort_r(s->list, s->listed, sizeof(struct item *),
				compare, s);
		}
	} while (++rounds < ROUNDS_MAX && read_neighbours(s, entry));
	relink(s);
}

bool fast_plan_sort(struct fast_plan *plan, struct fast_entry *entry)
{
	struct fast_search *search = plan->search;
	const struct fast_name name = plan->order->attribute;
	const struct fast_attr *attr =
		fast_catalogue_find(search->snapshot->catalogue, name);
	struct sorter s = {
		.plan = plan,
		.search = search,
		.handler = fast_session_handler(search->session, name.text),
	};

	s.kind = fast_kind_of(search->snapshot->syntaxes, s.handler);
	if (attr != NULL && (attr->flags & FAST_ATTR_SECRET) != 0) {
		return fast_search_refuse(search, FAST_FALLBACK_SECRET,
					  name.text);
	}
	if (plan->hit_count > 0) {
		sort(&s, attr, entry);
	}
	talloc_free(s.scratch);
	fast_search_check_store(search);
	if (plan->access != NULL && plan->access->failed) {
		fast_search_refuse(search, FAST_FALLBACK_ACCESS, NULL);
	}
	return fast_search_is_ours(search);
}
