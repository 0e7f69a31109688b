/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include "ldb-fast/process/settings.h"

#define GIB (UINT64_C(1024) * MIB)

static TALLOC_CTX *mem_ctx;

static const char *from_options(void *options, const char *name)
{
	return fast_option(options, name);
}

static const struct fast_settings *with(const char *name, const char *value)
{
	const char *options[] = {
		talloc_asprintf(mem_ctx, "ldb_fast:%s=%s", name, value), NULL};
	const struct fast_settings *settings =
		fast_settings_read(mem_ctx, from_options, options);

	require(settings != NULL);
	return settings;
}

/* The settings that result, once the error is seen to name the culprit. */
static const struct fast_settings *refused(const char *name, const char *value)
{
	const struct fast_settings *settings = with(name, value);
	const char *start =
		talloc_asprintf(mem_ctx, "ldb_fast:%s: '%s' ", name, value);

	require(settings->errors != NULL);
	assert_ptr_equal(strstr(settings->errors, start), settings->errors);
	return settings;
}

static void test_defaults_are_as_documented(void **state)
{
	const struct fast_settings *s = with("cache size", "");

	assert_int_equal(s->cache_size, FAST_CACHE_SIZE_AUTO);
	assert_int_equal(s->store_limit, 16 * GIB);
	assert_true(s->auto_repair && s->top);
	assert_false(s->shadow || s->slow_values);
	assert_int_equal(s->check_sample + s->slow_ms + s->skipped, 0);
	assert_null(s->errors);
	assert_int_equal(with("shadow", "yes")->check_sample, 10);
}

static void test_sizes(void **state)
{
	const struct {
		const char *text;
		uint64_t bytes;
	} good[] = {
		{"0", 0},	    {"100B", 100},     {"64k", 64 * KIB},
		{"3 MB", 3 * MIB},  {"2GiB", 2 * GIB}, {"64G", 64 * GIB},
		{"010M", 10 * MIB},
	};
	const char *const bad[] = {
		"-1",	"M",   "1.5G",	       "1T",
		"1MM",	"1iB", "65G",	       "18446744073709551616",
		"0x10", "+1",  "17179869184G",
	};

	for (size_t i = 0; i < FAST_ARRAY_SIZE(good); i++) {
		const struct fast_settings *s =
			with("cache size", good[i].text);

		assert_int_equal(s->cache_size, good[i].bytes);
		assert_null(s->errors);
	}
	for (size_t i = 0; i < FAST_ARRAY_SIZE(bad); i++) {
		assert_int_equal(refused("cache size", bad[i])->cache_size,
				 FAST_CACHE_SIZE_AUTO);
	}
}

static void test_flags_counts_and_paths(void **state)
{
	assert_false(with("top", "OFF")->top);
	assert_false(with("top", "0")->top);
	assert_true(with("shadow", "True")->shadow);
	assert_true(refused("top", "nope")->top);

	assert_int_equal(with("slow search", "25 ms")->slow_ms, 25);
	assert_int_equal(refused("slow search", "2s")->slow_ms, 0);
	assert_int_equal(refused("check sample", "5ms")->check_sample, 0);
	assert_int_equal(refused("check sample", "4294967296")->check_sample,
			 0);

	assert_string_equal(with("slow log", "/a b")->slow_log, "/a b");
	assert_null(refused("slow log", "slow.log")->slow_log);
	assert_null(with("slow log values", "yes")->slow_log);
}

static void test_a_bad_word_spares_the_rest_of_its_list(void **state)
{
	const struct fast_settings *s = with(
		"skip modules", "paged, pages;attr_prune\tacl_memo direct");

	assert_int_equal(s->skipped, FAST_PAGED | FAST_ATTR_PRUNE |
					     FAST_ACL_MEMO | FAST_DIRECT);
	assert_non_null(strstr(s->errors, "'pages'"));
}

static void test_options_are_found_by_their_whole_name(void **state)
{
	const char *const options[] = {
		"top=1",	   "ldb_fast:topmost=2", "ldb_fast:top = 3",
		"ldb_fast:mode:4", "ldb_fast:shadow",	 NULL};

	assert_string_equal(fast_option(options, "top"), "3");
	assert_string_equal(fast_option(options, "mode"), "4");
	assert_null(fast_option(options, "shadow"));
	assert_null(fast_option(NULL, "top"));
}

static void test_the_print_follows_only_what_is_indexed(void **state)
{
	uint64_t print = fast_settings_fingerprint(with("index", "a, b"));

	assert_int_equal(fast_settings_fingerprint(with("index", "b a")),
			 print);
	assert_int_not_equal(fast_settings_fingerprint(with("index", "ab")),
			     print);
	assert_int_not_equal(
		fast_settings_fingerprint(with("no index", "a, b")), print);
	assert_int_equal(fast_settings_fingerprint(with("cache size", "1M")),
			 fast_settings_fingerprint(with("top", "no")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_defaults_are_as_documented),
		cmocka_unit_test(test_sizes),
		cmocka_unit_test(test_flags_counts_and_paths),
		cmocka_unit_test(test_a_bad_word_spares_the_rest_of_its_list),
		cmocka_unit_test(test_options_are_found_by_their_whole_name),
		cmocka_unit_test(test_the_print_follows_only_what_is_indexed),
	};
	int failures = 0;

	mem_ctx = talloc_new(NULL);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	talloc_free(mem_ctx);
	return failures;
}
