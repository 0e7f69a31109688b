/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The sets of verdicts, and the keys under which callers share them. */
#include "ldb-fast/access/caller.h"
#include "ldb-fast/samba/token.h"
#include "tests/lib/support.h"

/* Samba's layouts, from security.idl. */
struct dom_sid {
	uint8_t revision;
	int8_t count;
	uint8_t authority[6];
	uint32_t parts[15];
};

struct old_token {
	uint32_t num_sids;
	struct dom_sid *sids;
	uint64_t privilege_mask;
	uint32_t rights_mask;
};

struct security_token {
	uint32_t num_sids;
	struct dom_sid *sids;
	uint64_t privilege_mask;
	uint32_t rights_mask;
	uint32_t num_local_claims;
	uint32_t num_user_claims;
	uint32_t num_device_claims;
	uint32_t num_device_sids;
	void *local_claims;
	void *user_claims;
	void *device_claims;
	struct dom_sid *device_sids;
	uint32_t evaluate_claims;
};

struct auth_session_info {
	struct security_token *security_token;
};

#define OLD sizeof(struct old_token)
#define NEW sizeof(struct security_token)

static TALLOC_CTX *mem_ctx;
/* Verdicts use a schema only as a talloc parent. */
static struct dsdb_schema *schema;

static int setup(void **state)
{
	mem_ctx = talloc_new(NULL);
	schema = talloc_new(mem_ctx);
	return 0;
}

static int teardown(void **state)
{
	return talloc_free(mem_ctx);
}

static struct fast_verdicts *get(TALLOC_CTX *request, unsigned key)
{
	struct fast_verdicts *verdicts =
		fast_verdicts_get(request, schema, fast_val(&key, sizeof(key)));

	require(verdicts != NULL);
	return verdicts;
}

/* One request, which leaves a verdict. True if it found that verdict there. */
static bool visit(unsigned key, size_t bytes)
{
	TALLOC_CTX *request = talloc_new(mem_ctx);
	struct fast_verdicts *verdicts = get(request, key);
	const bool known =
		fast_profile_recall(&verdicts->heads, 0) == FAST_READABLE;

	fast_profile_remember(&verdicts->heads, 0, true);
	verdicts->hidden_bytes += bytes;
	talloc_free(request);
	return known;
}

static void test_a_set_belongs_to_one_key_and_schema(void **state)
{
	struct dsdb_schema *other = talloc_new(mem_ctx);
	char key[] = "key";
	const struct fast_verdicts *first =
		fast_verdicts_get(mem_ctx, schema, fast_text(key));

	assert_non_null(first);
	key[0] = 'K';
	assert_ptr_not_equal(fast_verdicts_get(mem_ctx, schema, fast_text(key)),
			     first);
	assert_ptr_not_equal(
		fast_verdicts_get(mem_ctx, schema, fast_text("ke")), first);
	assert_ptr_not_equal(
		fast_verdicts_get(mem_ctx, other, fast_text("key")), first);
	assert_ptr_equal(fast_verdicts_get(mem_ctx, schema, fast_text("key")),
			 first);
	assert_null(fast_verdicts_get(mem_ctx, NULL, fast_text("key")));
}

static void test_attributes_are_numbered_by_name_and_variant(void **state)
{
	struct fast_verdicts *verdicts = get(mem_ctx, 0);
	char name[257] = {0};

	assert_int_equal(fast_verdicts_number(verdicts, "mail", 0), 0);
	assert_int_equal(fast_verdicts_number(verdicts, "cn", 0), 1);
	assert_int_equal(fast_verdicts_number(verdicts, "MAIL", 0), 0);
	assert_int_equal(fast_verdicts_number(verdicts, "mail", 1U << 31), 2);
	assert_int_equal(fast_verdicts_number(get(mem_ctx, 1), "cn", 0), 0);
	memset(name, 'a', 255);
	assert_int_equal(fast_verdicts_number(verdicts, name, 0), 3);
	name[255] = 'a';
	assert_int_equal(fast_verdicts_number(verdicts, name, 0),
			 FAST_UNNUMBERED);
}

static void test_a_set_that_runs_out_of_numbers_is_replaced(void **state)
{
	struct fast_verdicts *verdicts = get(mem_ctx, 0);

	assert_false(visit(0, 0));
	for (unsigned i = 0; i < FAST_VERDICT_ATTRIBUTES; i++) {
		assert_true(visit(0, 0));
		assert_int_equal(fast_verdicts_number(verdicts, "cn", i), i);
	}
	assert_int_equal(fast_verdicts_number(verdicts, "sn", 0),
			 FAST_UNNUMBERED);
	assert_false(visit(0, 0));
	assert_int_equal(fast_verdicts_number(get(mem_ctx, 0), "sn", 0), 0);
	assert_int_equal(fast_verdicts_number(verdicts, "cn", 7), 7);
}

static void test_each_number_has_its_own_verdict(void **state)
{
	for (unsigned number = 0; number <= FAST_UNNUMBERED; number++) {
		const bool readable = number % 3 == 0;
		struct fast_profile profile = {0};

		fast_profile_remember(&profile, number, readable);
		for (unsigned i = 0; i <= FAST_UNNUMBERED; i++) {
			enum fast_verdict expected =
				readable ? FAST_READABLE : FAST_UNREADABLE;

			if (i != number || i == FAST_UNNUMBERED) {
				expected = FAST_NO_VERDICT;
			}
			assert_int_equal(fast_profile_recall(&profile, i),
					 expected);
		}
		assert_int_equal(profile.children, FAST_VISIBILITY_UNKNOWN);
	}
}

static void test_the_set_used_longest_ago_goes_first(void **state)
{
	size_t blocks = 0;

	for (unsigned key = 0; key < FAST_VERDICT_SETS_MAX; key++) {
		assert_false(visit(key, 0));
	}
	blocks = talloc_total_blocks(schema);
	assert_true(visit(0, 0));
	assert_false(visit(FAST_VERDICT_SETS_MAX, 0));
	assert_int_equal(talloc_total_blocks(schema), blocks);
	for (unsigned key = 0; key <= FAST_VERDICT_SETS_MAX; key++) {
		assert_true(key == 1 || visit(key, 0));
	}
	assert_false(visit(1, 0));
}

static void test_growth_evicts_other_sets_and_then_its_own(void **state)
{
	const size_t share = FAST_VERDICT_BYTES_MAX / 10 * 3;

	for (unsigned key = 0; key < 3; key++) {
		assert_false(visit(key, share));
	}
	for (unsigned key = 0; key < 3; key++) {
		assert_true(visit(key, 0));
	}
	assert_true(visit(2, share));
	assert_true(visit(2, 0));
	assert_true(visit(1, 0));
	assert_false(visit(0, 0));
	assert_true(visit(2, 2 * share));
	assert_false(visit(2, 0));
	assert_true(visit(1, 0));
}

static void test_a_set_in_use_outlives_its_eviction(void **state)
{
	TALLOC_CTX *request = talloc_new(mem_ctx);
	struct fast_verdicts *verdicts = get(request, 0);

	assert_int_equal(fast_verdicts_number(verdicts, "cn", 0), 0);
	for (unsigned key = 0; key <= FAST_VERDICT_SETS_MAX; key++) {
		assert_false(visit(key, 0));
	}
	assert_false(visit(0, 0));
	assert_ptr_equal(talloc_parent(verdicts), request);
	assert_int_equal(fast_verdicts_number(verdicts, "sn", 0), 1);
}

static void test_a_set_in_use_outlives_its_schema(void **state)
{
	TALLOC_CTX *request = talloc_new(mem_ctx);
	struct fast_verdicts *verdicts = get(request, 0);
	const uint64_t serial = fast_dsdb_schema_tag(schema)->serial;

	assert_false(visit(0, 0));
	assert_int_equal(talloc_free(schema), 0);
	assert_ptr_equal(talloc_parent(verdicts), request);
	assert_int_equal(fast_profile_recall(&verdicts->heads, 0),
			 FAST_READABLE);
	/* Perhaps at the same address. */
	schema = talloc_new(mem_ctx);
	assert_false(visit(0, 0));
	assert_int_not_equal(fast_dsdb_schema_tag(schema)->serial, serial);
}

static struct fast_session *new_session(uint64_t opened_state)
{
	struct fast_session *session =
		talloc_zero(mem_ctx, struct fast_session);

	require(session != NULL);
	session->ldb = talloc_steal(session, bare_ldb());
	session->stack.opened_state = opened_state;
	return session;
}

/* Gives the connection a token of S-1-5-21-RID and S-1-1-0. */
static struct security_token *log_on(struct fast_session *session, size_t size,
				     uint32_t rid)
{
	struct auth_session_info *info =
		talloc(session->ldb, struct auth_session_info);
	struct security_token *token = talloc_zero_size(info, NEW);

	require(info != NULL && token != NULL);
	token->num_sids = 2;
	token->sids = talloc_array(info, struct dom_sid, 2);
	require(token->sids != NULL);
	token->sids[0] = (struct dom_sid){1, 2, {[5] = 5}, {21, rid}};
	token->sids[1] = (struct dom_sid){1, 1, {[5] = 1}, {0}};
	token->privilege_mask = UINT64_C(1) << 40;
	token->rights_mask = 6;
	token = talloc_realloc_size(info, token, size);
	talloc_set_name_const(token, "struct security_token");
	info->security_token = token;
	require(ldb_set_opaque(session->ldb, "sessionInfo", info) == 0);
	return token;
}

static bool rights_of(const struct fast_session *session,
		      struct fast_token_rights *rights)
{
	struct fast_token token;

	require(fast_stock_token(session->ldb, &token));
	return fast_stock_token_rights(&token, rights);
}

static void test_rights_are_read_from_both_layouts(void **state)
{
	struct fast_session *session = new_session(1);
	struct fast_token_rights expected = {UINT64_C(1) << 40, 6, 0};
	struct fast_token_rights rights = {0};

	log_on(session, OLD, 500);
	assert_true(rights_of(session, &rights));
	assert_memory_equal(&rights, &expected, sizeof(rights));
	log_on(session, NEW, 500)->evaluate_claims = 1;
	expected.evaluates_claims = 1;
	assert_true(rights_of(session, &rights));
	assert_memory_equal(&rights, &expected, sizeof(rights));
}

static void test_claims_and_new_layouts_have_no_rights(void **state)
{
	struct fast_session *session = new_session(1);
	struct fast_token_rights rights = {0};

	log_on(session, NEW, 500)->num_local_claims = 1;
	assert_false(rights_of(session, &rights));
	log_on(session, NEW, 500)->num_user_claims = 1;
	assert_false(rights_of(session, &rights));
	log_on(session, NEW, 500)->num_device_claims = 1;
	assert_false(rights_of(session, &rights));
	log_on(session, NEW, 500)->num_device_sids = 1;
	assert_false(rights_of(session, &rights));
	log_on(session, OLD + 8, 500);
	assert_false(rights_of(session, &rights));
	log_on(session, NEW + 8, 500);
	assert_false(rights_of(session, &rights));
}

static void test_sids_come_as_they_are_stored(void **state)
{
	static const uint8_t expected[] = {1,  2, 0, 0, 0, 0, 0, 5,
					   21, 0, 0, 0, 2, 1, 0, 0};
	struct fast_session *session = new_session(1);
	struct fast_token token;
	uint8_t sid[FAST_SID_MAX];

	log_on(session, NEW, 0x102);
	assert_true(fast_stock_token(session->ldb, &token));
	assert_int_equal(fast_stock_token_sid(&token, 0, sid), 16);
	assert_memory_equal(sid, expected, sizeof(expected));
	assert_int_equal(fast_stock_token_sid(&token, 1, sid), 12);
	assert_int_equal(fast_stock_token_sid(&token, 2, sid), 0);
}

static void test_a_strange_session_has_no_caller(void **state)
{
	struct fast_session *session = new_session(1);

	assert_null(fast_caller_of(session));
	log_on(session, NEW, 500)->num_sids = 3;
	assert_null(fast_caller_of(session));
	talloc_set_name_const(log_on(session, NEW, 500), "struct other");
	assert_null(fast_caller_of(session));
	log_on(session, sizeof(uint32_t), 500);
	assert_null(fast_caller_of(session));
}

static const struct fast_verdicts *set_of(struct fast_session *session)
{
	const struct fast_caller *caller = fast_caller_of(session);

	require(caller != NULL);
	return fast_verdicts_get(mem_ctx, schema, caller->key);
}

static void test_equal_tokens_share_their_verdicts(void **state)
{
	struct fast_session *one = new_session(1);
	struct fast_session *other = new_session(1);

	log_on(one, NEW, 500);
	/* Samba leaves the unused parts of a SID as they were. */
	log_on(other, NEW, 500)->sids[0].parts[2] = 99;
	assert_ptr_equal(set_of(one), set_of(other));
}

static void test_every_part_of_a_key_separates(void **state)
{
	struct fast_session *session = new_session(1);
	struct fast_session *later = new_session(2);
	const struct fast_verdicts *usual = NULL;

	log_on(session, NEW, 500);
	usual = set_of(session);
	log_on(later, NEW, 500);
	assert_ptr_not_equal(set_of(later), usual);
	log_on(session, NEW, 501);
	assert_ptr_not_equal(set_of(session), usual);
	log_on(session, NEW, 500)->num_sids = 1;
	assert_ptr_not_equal(set_of(session), usual);
	log_on(session, NEW, 500)->privilege_mask = 0;
	assert_ptr_not_equal(set_of(session), usual);
	log_on(session, NEW, 500)->rights_mask = 0;
	assert_ptr_not_equal(set_of(session), usual);
	log_on(session, NEW, 500)->evaluate_claims = 1;
	assert_ptr_not_equal(set_of(session), usual);
	log_on(session, NEW, 500);
	assert_ptr_equal(set_of(session), usual);
}

static void test_claims_and_unknown_states_are_never_shared(void **state)
{
	for (uint32_t claims = 0; claims < 2; claims++) {
		struct fast_session *one = new_session(claims);
		struct fast_session *other = new_session(claims);
		const struct fast_verdicts *first = NULL;

		log_on(one, NEW, 500)->num_user_claims = claims;
		log_on(other, NEW, 500)->num_user_claims = claims;
		first = set_of(one);
		assert_ptr_not_equal(set_of(other), first);
		assert_ptr_equal(set_of(one), first);
	}
}

static void test_a_token_that_is_edited_is_a_new_caller(void **state)
{
	struct fast_session *session = new_session(1);
	struct security_token *token = log_on(session, NEW, 500);
	const struct fast_verdicts *first = set_of(session);

	session->caller->restriction = FAST_UNRESTRICTED;
	assert_ptr_equal(set_of(session), first);
	assert_int_equal(session->caller->restriction, FAST_UNRESTRICTED);
	token->sids[0].parts[1]++;
	assert_ptr_not_equal(set_of(session), first);
	assert_int_equal(session->caller->restriction,
			 FAST_RESTRICTION_UNKNOWN);
	token->sids[0].parts[1]--;
	assert_ptr_equal(set_of(session), first);
	token->privilege_mask++;
	assert_ptr_not_equal(set_of(session), first);
}

/* The next session may have the same address and bytes, but other claims. */
static void test_a_private_key_ends_with_its_session(void **state)
{
	struct fast_session *session = new_session(1);
	struct security_token *token = log_on(session, NEW, 500);
	void *info = talloc_parent(token);
	const struct fast_verdicts *first = NULL;

	token->num_user_claims = 1;
	first = set_of(session);
	talloc_steal(mem_ctx, token->sids);
	talloc_steal(mem_ctx, token);
	talloc_free_children(info);
	assert_ptr_not_equal(set_of(session), first);
}

#define verdict_test(test) \
	cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		verdict_test(test_a_set_belongs_to_one_key_and_schema),
		verdict_test(test_attributes_are_numbered_by_name_and_variant),
		verdict_test(test_a_set_that_runs_out_of_numbers_is_replaced),
		verdict_test(test_each_number_has_its_own_verdict),
		verdict_test(test_the_set_used_longest_ago_goes_first),
		verdict_test(test_growth_evicts_other_sets_and_then_its_own),
		verdict_test(test_a_set_in_use_outlives_its_eviction),
		verdict_test(test_a_set_in_use_outlives_its_schema),
		verdict_test(test_rights_are_read_from_both_layouts),
		verdict_test(test_claims_and_new_layouts_have_no_rights),
		verdict_test(test_sids_come_as_they_are_stored),
		verdict_test(test_a_strange_session_has_no_caller),
		verdict_test(test_equal_tokens_share_their_verdicts),
		verdict_test(test_every_part_of_a_key_separates),
		verdict_test(test_claims_and_unknown_states_are_never_shared),
		verdict_test(test_a_token_that_is_edited_is_a_new_caller),
		verdict_test(test_a_private_key_ends_with_its_session),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
