/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The plans that searches of a real file get. Every answer must be stock's. */
#include "tests/lib/directory_support.h"

#include "ldb-fast/plan/plan.h"
#include "ldb-fast/pin/pin.h"
#include "ldb-fast/value/canonical.h"

#define PEOPLE "ou=people," ROOT
#define FEW "ou=few," ROOT
/* A person's uidNumber is the entry's id. These come after the containers'. */
#define FIRST_PERSON 4
#define PERSONS 1200

#define GUID_OF_P4 "<GUID=00000004-0000-0000-0000-000000000000>;"
#define ALL_BITS ":" LDB_OID_COMPARATOR_AND ":="
#define ANY_BIT ":" LDB_OID_COMPARATOR_OR ":="

/* The nodes of a plan, in the order in which explain lists them. */
enum {
	WHOLE,
	SCOPE,
	FILTER,
	FIRST_TERM,
	SECOND_TERM
};

static struct directory *directory;
static const char *explained;

static void add_person(unsigned id)
{
	directory_add(directory,
		      "dn: cn=p%u," PEOPLE "\n"
		      "cn: p%u\n"
		      "mail: person%u@example.org\n"
		      "uid: login%u\n"
		      "sn: %s\n"
		      "description: note %u\n"
		      "uidNumber: %u\n"
		      "userAccountControl: %u\n"
		      "whenChanged: 20%02u0101000000.0Z\n",
		      id, id, id, id, id % 2 == 0 ? "even" : "odd", id % 100,
		      id, id % 4, id % 30);
}

static int setup(void **state)
{
	scratch_setup(state);
	directory = directory_new(*state);
	require(ldb_transaction_start(directory->fast) == LDB_SUCCESS);
	directory_add(directory, "dn: " PEOPLE "\n");
	directory_add(directory, "dn: " FEW "\n");
	for (unsigned i = 0; i < PERSONS; i++) {
		add_person(FIRST_PERSON + i);
	}
	directory_add(directory, "dn: cn=group," FEW "\n"
				 "sn: even\n"
				 "memberOf: " GUID_OF_P4 "cn=p4," PEOPLE "\n"
				 "groupType: 6\n");
	directory_add(directory, "dn: cn=odd," FEW "\ngroupType: 5 or so\n");
	require(ldb_transaction_commit(directory->fast) == LDB_SUCCESS);
	return 0;
}

static int teardown(void **state)
{
	talloc_free(directory);
	return scratch_teardown(state);
}

static int search_in(const char *base, enum ldb_scope scope, const char *filter)
{
	static const char *const attrs[] = {"cn", NULL};
	const struct query query = {base, scope,
				    ldb_parse_tree(directory, filter), attrs};
	int count = 0;

	require(query.tree != NULL);
	directory_call(directory, directory, "explain-begin");
	count = directory_compare(directory, &query);
	explained = directory_call(directory, directory, "explain-end");
	return count;
}

static int search(const char *filter)
{
	return search_in(ROOT, LDB_SCOPE_SUBTREE, filter);
}

/* The value that the key has the Nth time, without quotes. */
static const char *field(const char *key, unsigned n)
{
	const char *quoted = talloc_asprintf(directory, "\"%s\":", key);
	const char *at = explained;

	for (unsigned i = 0; i <= n; i++) {
		at = strstr(at, quoted);
		if (at == NULL) {
			return explained;
		}
		at += strlen(quoted);
	}
	at += strspn(at, " \"");
	return talloc_strndup(directory, at, strcspn(at, "\",}"));
}

#define assert_field(key, n, value) assert_string_equal(field(key, n), value)
#define assert_answered() assert_field("fallback", 0, "null")
#define assert_fallback(reason) \
	assert_field("fallback", 0, fast_fallback_names[reason])

static void test_each_kind_of_term_gets_its_lookup(void **state)
{
	static const struct {
		const char *filter;
		const char *method;
		int hits;
	} cases[] = {
		{"(cn=P77)", "equality", 1},
		{"(uidNumber=0x10)", "equality", 1},
		{"(uidNumber=16 or so)", "equality", 1},
		{"(memberOf=CN=p4," PEOPLE ")", "equality", 1},
		{"(memberOf=" GUID_OF_P4 "cn=p4," PEOPLE ")", "link by GUID",
		 1},
		{"(memberOf=no DN)", "constant", 0},
		{"(memberOf=*)", "presence", 1},
		{"(uid>=login998)", "presence", 2},
		{"(uidNumber>=1200)", "range", 4},
		{"(uidNumber<=9)", "range", 6},
		{"(whenChanged>=20290101000000.0Z)", "range", 40},
		{"(mail=person77*)", "prefix", 11},
		{"(mail=*n77@*)", "n-grams", 1},
		{"(mail=*son77@example*)", "n-grams", 1},
		{"(mail=p*n77@*)", "n-grams", 1},
		{"(mail=*7@*)", "index scan", 120},
		{"(uid=*gin777*)", "index scan", 1},
		{"(userAccountControl" ALL_BITS "3)", "bit test", 300},
		{"(userAccountControl" ANY_BIT "3)", "bit test", 900},
		{"(description=note 7)", "no index", 12},
		{"(dn=*)", "constant", PERSONS + 5},
		{"(&(cn=p7)(sn=odd))", "intersection", 1},
		{"(|(cn=p7)(uidNumber<=8))", "union", 5},
	};

	for (size_t i = 0; i < FAST_ARRAY_SIZE(cases); i++) {
		const int hits = search(cases[i].filter);

		if (strcmp(field("method", FILTER), cases[i].method) != 0 ||
		    hits != cases[i].hits) {
			fail_msg("%s: %s", cases[i].filter, explained);
		}
		assert_answered();
	}
}

static void test_each_scope_gets_its_lookup(void **state)
{
	assert_int_equal(search_in(FEW, LDB_SCOPE_BASE, "(dn=*)"), 1);
	assert_field("method", SCOPE, "by name");
	assert_int_equal(search_in(FEW, LDB_SCOPE_ONELEVEL, "(dn=*)"), 2);
	assert_field("method", SCOPE, "children");
	assert_int_equal(search_in(FEW, LDB_SCOPE_SUBTREE, "(dn=*)"), 3);
	assert_field("method", SCOPE, "subtree");
	assert_field("candidates", 0, "3");
	assert_int_equal(search_in("", LDB_SCOPE_SUBTREE, "(cn=p7)"), 1);
	assert_field("method", SCOPE, "all entries");
}

static void test_the_smallest_set_drives(void **state)
{
	assert_int_equal(search("(&(sn=even)(cn=p8))"), 1);
	assert_field("candidates", 0, "1");
	assert_field("cut_off", FIRST_TERM, "true");
	assert_field("estimated", SECOND_TERM, "1");
	assert_field("estimated", SCOPE, "null");

	assert_int_equal(search("(&(cn=p8)(sn=even))"), 1);
	assert_field("candidates", 0, "1");
	assert_field("estimated", SECOND_TERM, "null");

	assert_int_equal(search_in(FEW, LDB_SCOPE_ONELEVEL, "(sn=even)"), 1);
	assert_field("candidates", 0, "2");
	assert_field("cut_off", FILTER, "true");
}

static void test_the_limit_is_raised_sixteenfold(void **state)
{
	assert_int_equal(search("(uidNumber<=35)"), 32);
	assert_field("estimated", FILTER, "32");
	assert_int_equal(search("(&(sn=even)(description=note 8)(cn=p8))"), 1);
	assert_field("estimated", FIRST_TERM, "32");

	/* Neither fits 32, and only the second fits 512. */
	assert_int_equal(search("(&(uid=*)(uidNumber<=36))"), 33);
	assert_field("candidates", 0, "33");
	assert_field("estimated", SECOND_TERM, "33");
	assert_int_equal(search("(sn=odd)"), PERSONS / 2);
	assert_field("candidates", 0, "600");
}

/* A set of up to 32 ids for each candidate is read, and a larger one not. */
static void test_a_set_narrows_only_while_that_is_cheap(void **state)
{
	assert_int_equal(search("(&(uidNumber<=23)(sn=odd))"), 10);
	assert_field("estimated", SECOND_TERM, "600");
	assert_field("candidates", 0, "10");
	assert_field("entries_read", 0, "10");

	assert_int_equal(search("(&(uidNumber<=21)(sn=odd))"), 9);
	assert_field("cut_off", SECOND_TERM, "true");
	assert_field("estimated", SECOND_TERM, "576");
	assert_field("candidates", 0, "18");
}

static void test_a_negation_has_no_lookup(void **state)
{
	assert_int_equal(search("(!(uid=*))"), 5);
	assert_field("method", FILTER, "each candidate");
	assert_field("candidates", 0, "1205");
	/* The term's own set still saves reading the entries that fail. */
	assert_field("entries_read", 0, "5");

	assert_int_equal(search("(&(!(cn=p4))(uidNumber<=9))"), 5);
	assert_field("candidates", 0, "6");
}

static void test_a_union_needs_every_term_indexed(void **state)
{
	assert_int_equal(search("(|(cn=p4)(description=note 7))"), 13);
	assert_field("method", FILTER, "each candidate");
	assert_non_null(strstr(field("hint", 0), "description has no index"));
	assert_int_equal(search("(|(cn=p4)(!(uid=*)))"), 6);
	assert_field("method", FILTER, "each candidate");
}

static const char *repeat(const char *text, unsigned count)
{
	char *all = talloc_strdup(directory, "");

	for (unsigned i = 0; i < count; i++) {
		all = talloc_strdup_append_buffer(all, text);
	}
	return all;
}

static int search_nested(unsigned depth)
{
	return search(talloc_asprintf(directory, "%s(cn=p4)%s",
				      repeat("(&", depth), repeat(")", depth)));
}

static int search_wide(unsigned terms)
{
	return search_in(FEW, LDB_SCOPE_BASE,
			 talloc_asprintf(directory, "(&%s)",
					 repeat("(objectClass=top)", terms)));
}

static void test_a_filter_that_is_too_large_goes_to_stock(void **state)
{
	assert_int_equal(search_nested(FAST_FILTER_DEPTH_MAX), 1);
	assert_answered();
	assert_int_equal(search_nested(FAST_FILTER_DEPTH_MAX + 1), 1);
	assert_fallback(FAST_FALLBACK_FILTER_SIZE);
	assert_int_equal(search_wide(FAST_FILTER_TERMS_MAX), 1);
	assert_answered();
	assert_int_equal(search_wide(FAST_FILTER_TERMS_MAX + 1), 1);
	assert_fallback(FAST_FALLBACK_FILTER_SIZE);
}

static void test_terms_that_depend_on_stocks_plan_go_to_stock(void **state)
{
	static const char *const filters[] = {
		"(cn~=p4)",
		"(dn=cn=p4," PEOPLE ")",
		"(memberOf>=cn=p4)",
		"(cn" ALL_BITS "1)",
		"(uidNumber" ALL_BITS "one)",
		"(cn:1.2.3:=p4)",
		"(@IDXONE=*)",
	};

	for (size_t i = 0; i < FAST_ARRAY_SIZE(filters); i++) {
		search(filters[i]);
		assert_fallback(FAST_FALLBACK_FILTER);
	}
	search("(userPassword=guess)");
	assert_fallback(FAST_FALLBACK_SECRET);
}

static void test_odd_entries_are_candidates_whatever_the_index(void **state)
{
	assert_int_equal(search("(groupType=6)"), 1);
	assert_answered();
	assert_field("estimated", FILTER, "1");
	assert_field("candidates", 0, "2");
	assert_int_equal(search("(groupType=*)"), 2);
	assert_answered();
	/* Stock's scan matches it, but an index of stock's might not. */
	assert_int_equal(search("(groupType=5)"), 1);
	assert_fallback(FAST_FALLBACK_ODD_VALUES);
	assert_int_equal(search_in(PEOPLE, LDB_SCOPE_SUBTREE, "(groupType=5)"),
			 0);
	assert_answered();
}

/* ldb calls this valid and keeps its text, but parses no component. */
static void test_a_base_that_is_not_its_text_goes_to_stock(void **state)
{
	assert_int_equal(search_in("<GUID>;" FEW, LDB_SCOPE_BASE, "(dn=*)"), 0);
	assert_fallback(FAST_FALLBACK_BASE);
}

/* Stock matches some of these by their text. */
static void test_a_link_with_a_bad_component_goes_to_stock(void **state)
{
	search("(memberOf=" GUID_OF_P4 "<SID=bad>;cn=p4," PEOPLE ")");
	assert_fallback(FAST_FALLBACK_FILTER);
	search("(memberOf=<UNKNOWN=1>;cn=p4," PEOPLE ")");
	assert_fallback(FAST_FALLBACK_FILTER);
}

/* It adds entries, and so comes last. */
static void test_too_many_odd_entries_go_to_stock(void **state)
{
	for (unsigned odd = 2; odd <= 33; odd++) {
		assert_int_equal(search("(groupType=6)"), 1);
		assert_answered();
		directory_add(directory, "dn: cn=%u," FEW "\ngroupType: 5x\n",
			      odd);
	}
	assert_int_equal(search("(groupType=6)"), 1);
	assert_fallback(FAST_FALLBACK_ODD_VALUES);
}

static int pin(void **state)
{
	struct ldb_module *gate = directory->session->stack.gate;

	require(ldb_module_get_ops(gate)->read_lock(gate) == LDB_SUCCESS);
	require(fast_pin(directory->session->files) == FAST_ANSWERED);
	return 0;
}

static int unpin(void **state)
{
	struct ldb_module *gate = directory->session->stack.gate;

	return ldb_module_get_ops(gate)->read_unlock(gate);
}

static struct fast_hidden *hide_at_random(TALLOC_CTX *mem_ctx, uint32_t last_id,
					  unsigned seed)
{
	const size_t words = last_id / 64 + 1;
	struct fast_hidden *hidden = talloc_zero_size(
		mem_ctx, sizeof(*hidden) + words * sizeof(uint64_t));

	require(hidden != NULL);
	hidden->last_id = last_id;
	memcpy(hidden->digest, &seed, sizeof(seed));
	/* From nothing at all, to everything. */
	for (uint32_t id = 1; id <= last_id; id++) {
		const uint64_t bit =
			fast_hash(&id, sizeof(id), seed) % 4 < seed % 5;

		hidden->bits[id / 64] |= bit << id % 64;
	}
	return hidden;
}

static struct ldb_val value_key(struct fast_key *key, const char *name,
				const char *text)
{
	const struct fast_attr *attr = fast_catalogue_find(
		directory->session->files->snapshot.catalogue, fast_name(name));

	require(attr != NULL);
	return fast_key_attribute(key, attr->slot, FAST_INDEX_VALUE,
				  fast_text(text));
}

static uint64_t sum_postings(struct fast_scan *scan,
			     const struct fast_hidden *except)
{
	struct fast_id_run run;
	uint64_t sum = 0;

	while (fast_scan_next(scan, &run)) {
		for (size_t i = 0; i < run.count; i++) {
			const uint32_t id = fast_run_id(&run, i);

			if (except == NULL || !fast_is_hidden(except, id)) {
				sum = fast_hash(run.key.data, run.key.length,
						sum + id);
			}
		}
	}
	return sum;
}

static void test_a_copy_has_just_the_readable_postings(void **state)
{
	static const char *const names[] = {"objectClass", "uidNumber", "cn"};
	const struct fast_snapshot *snapshot =
		&directory->session->files->snapshot;
	struct fast_schema_tag *tag = talloc_zero(NULL, struct fast_schema_tag);

	for (unsigned seed = 0; seed < 30; seed++) {
		struct fast_hidden *hidden =
			hide_at_random(tag, snapshot->meta.last_id, seed);
		struct fast_key buffer;
		const struct ldb_val first =
			value_key(&buffer, names[seed % 3], "");
		struct fast_key end = buffer;
		const struct ldb_val last = fast_key_last(&end);
		const struct fast_readable *readable = fast_readable_get(
			hidden, tag, snapshot, hidden, first.data, PERSONS);
		struct fast_scan keys;
		struct fast_id_run run;

		require(readable != NULL);
		fast_scan_start(&keys, snapshot->txn, first, last);
		keys.shares_cursor = true;
		assert_true(fast_scan_next(&keys, &run));
		do {
			const uint32_t id = fast_run_id(&run, run.count - 1);
			struct fast_scan scan;
			uint64_t expected = 0;

			fast_scan_start(&scan, snapshot->txn, run.key, last);
			expected = sum_postings(&scan, hidden);
			fast_readable_scan(readable, &scan, snapshot->txn,
					   run.key, last);
			assert_int_equal(sum_postings(&scan, NULL), expected);
			assert_int_equal(fast_readable_has(readable,
							   snapshot->txn,
							   run.key, id),
					 !fast_is_hidden(hidden, id));
		} while (fast_scan_next(&keys, &run));
	}
	talloc_free(tag);
}

static void test_copies_are_kept_within_a_bound(void **state)
{
	const struct fast_snapshot *snapshot =
		&directory->session->files->snapshot;
	struct fast_schema_tag *tag = talloc_zero(NULL, struct fast_schema_tag);
	struct fast_key buffer;
	const uint8_t *head = value_key(&buffer, "uidNumber", "").data;
	size_t blocks = 0;

	for (unsigned n = 1; n <= FAST_READABLE_MAX + 10; n++) {
		struct fast_hidden *hidden =
			hide_at_random(NULL, snapshot->meta.last_id, n * 5 + 2);

		assert_null(fast_readable_get(hidden, tag, snapshot, hidden,
					      head, 0));
		assert_non_null(fast_readable_get(hidden, tag, snapshot, hidden,
						  head, PERSONS));
		assert_non_null(fast_readable_get(hidden, tag, snapshot, hidden,
						  head, 0));
		talloc_free(hidden);
		if (n == FAST_READABLE_MAX) {
			blocks = talloc_total_blocks(tag);
		}
	}
	assert_int_equal(talloc_total_blocks(tag), blocks);
	talloc_free(tag);
}

#define pinned_test(test) cmocka_unit_test_setup_teardown(test, pin, unpin)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_kind_of_term_gets_its_lookup),
		cmocka_unit_test(test_each_scope_gets_its_lookup),
		cmocka_unit_test(test_the_smallest_set_drives),
		cmocka_unit_test(test_the_limit_is_raised_sixteenfold),
		cmocka_unit_test(test_a_set_narrows_only_while_that_is_cheap),
		cmocka_unit_test(test_a_negation_has_no_lookup),
		cmocka_unit_test(test_a_union_needs_every_term_indexed),
		cmocka_unit_test(test_a_filter_that_is_too_large_goes_to_stock),
		cmocka_unit_test(
			test_terms_that_depend_on_stocks_plan_go_to_stock),
		cmocka_unit_test(
			test_odd_entries_are_candidates_whatever_the_index),
		pinned_test(test_a_copy_has_just_the_readable_postings),
		pinned_test(test_copies_are_kept_within_a_bound),
		cmocka_unit_test(
			test_a_base_that_is_not_its_text_goes_to_stock),
		cmocka_unit_test(
			test_a_link_with_a_bad_component_goes_to_stock),
		cmocka_unit_test(test_too_many_odd_entries_go_to_stock),
	};

	return cmocka_run_group_tests(tests, setup, teardown);
}
