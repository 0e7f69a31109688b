/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The plans that searches of a real file get. Every answer must be stock's. */
#include "tests/lib/directory_support.h"

#include <sys/mman.h>

#include "ldb-fast/plan/plan.h"
#include "ldb-fast/session/pin.h"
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
	assert_field("fallback", 0, fast_fallback_name(reason))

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

static void test_hidden_postings_are_skipped_and_counted(void **state)
{
	static const uint32_t posted[] = {1, 2, 63, 64, 127, 128, 5000};
	static const uint32_t shown[] = {1, 63, 128, 5000};
	const struct fast_id_run run = {.ids = (const uint8_t *)posted,
					.count = FAST_ARRAY_SIZE(posted)};
	struct fast_hidden *hidden = talloc_zero_size(
		directory, sizeof(*hidden) + 2 * sizeof(uint64_t));
	struct fast_search search = {0};
	struct fast_ids ids = {0};
	uint64_t skipped = 0;

	require(hidden != NULL);
	assert_true(fast_mask_append(&search, NULL, &run, &ids, &skipped));
	assert_true(fast_mask_append(&search, hidden, &run, &ids, &skipped));
	assert_int_equal(ids.count, 2 * run.count);
	assert_int_equal(skipped, 0);

	hidden->count = 4;
	hidden->last_id = 127;
	hidden->bits[0] = 1 << 2 | 1 << 3;
	hidden->bits[1] = 1 | UINT64_C(1) << 63;
	skipped = 10;
	assert_true(fast_mask_append(&search, hidden, &run, &ids, &skipped));
	assert_int_equal(skipped, 13);
	assert_int_equal(ids.count, 2 * run.count + 4);
	assert_memory_equal(ids.ids, posted, sizeof(posted));
	assert_memory_equal(ids.ids + 2 * run.count, shown, sizeof(shown));
	fast_arena_free(&search.arena);
}

/*
 * Padding has no result, so it is seen by the memory that it reads: the bits
 * of a hidden set, from id 64 on, lie in a page whose first use is trapped.
 */
static uint8_t *trap;
static size_t page_size;
static volatile sig_atomic_t trapped;

static void on_trap(int number)
{
	trapped = true;
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c) */
	mprotect(trap, page_size, PROT_READ);
}

/* range is NULL for whole keys. */
static bool pads_to_id_64(uint64_t hidden_count, uint64_t skipped,
			  const struct ldb_val *range)
{
	const struct fast_snapshot *snapshot =
		&directory->session->files->snapshot;
	const struct sigaction action = {.sa_handler = on_trap,
					 .sa_flags = SA_RESETHAND};
	struct fast_hidden *hidden = NULL;
	struct sigaction old;

	page_size = (size_t)getpagesize();
	trap = mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(trap != MAP_FAILED);
	trap += page_size;
	hidden = (void *)(trap - sizeof(*hidden) - sizeof(uint64_t));
	hidden->count = hidden_count;
	hidden->last_id = PERSONS;
	trapped = false;
	require(mprotect(trap, page_size, PROT_NONE) == 0);
	require(sigaction(SIGSEGV, &action, &old) == 0);
	if (range == NULL) {
		fast_mask_pad_keys(snapshot, hidden, skipped);
	} else {
		fast_mask_pad_range(snapshot, hidden, skipped, range[0],
				    range[1]);
	}
	require(sigaction(SIGSEGV, &old, NULL) == 0);
	munmap(trap - page_size, 2 * page_size);
	return trapped;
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

static void test_keys_are_padded_to_the_number_hidden(void **state)
{
	assert_false(pads_to_id_64(0, 0, NULL));
	assert_false(pads_to_id_64(63, 0, NULL));
	assert_true(pads_to_id_64(64, 0, NULL));
	assert_false(pads_to_id_64(100, 37, NULL));
	assert_true(pads_to_id_64(100, 36, NULL));
	assert_false(pads_to_id_64(100, 101, NULL));
}

static struct ldb_val uid_number_key(struct fast_key *key, const char *number)
{
	struct fast_snapshot *snapshot = &directory->session->files->snapshot;
	const struct fast_attr *attr = fast_catalogue_find(
		snapshot->catalogue, fast_name("uidNumber"));
	struct fast_canonical canonical = {0};

	require(attr != NULL);
	require(fast_canonicalise(directory, snapshot->syntaxes,
				  ldb_schema_attribute_by_name(directory->fast,
							       "uidNumber"),
				  fast_text(number), false,
				  &canonical) == FAST_VALUE_GOOD);
	return fast_key_attribute(key, attr->slot, FAST_INDEX_VALUE,
				  canonical.text);
}

static void test_a_range_is_padded_with_the_keys_around_it(void **state)
{
	/* 4 to 9 come before the range, and 21 to 63 after it. */
	const uint64_t below_64 = 6 + 43;
	struct fast_key keys[2];
	const struct ldb_val range[] = {uid_number_key(&keys[0], "10"),
					uid_number_key(&keys[1], "20")};

	assert_false(pads_to_id_64(below_64, 0, range));
	assert_true(pads_to_id_64(below_64 + 1, 0, range));
	assert_false(pads_to_id_64(below_64 + 5, 5, range));
	assert_true(pads_to_id_64(below_64 + 5, 4, range));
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
		cmocka_unit_test(test_hidden_postings_are_skipped_and_counted),
		pinned_test(test_keys_are_padded_to_the_number_hidden),
		pinned_test(test_a_range_is_padded_with_the_keys_around_it),
		cmocka_unit_test(
			test_a_base_that_is_not_its_text_goes_to_stock),
		cmocka_unit_test(
			test_a_link_with_a_bad_component_goes_to_stock),
		cmocka_unit_test(test_too_many_odd_entries_go_to_stock),
	};

	return cmocka_run_group_tests(tests, setup, teardown);
}
