/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include <stdio.h>

#include "ldb-fast/util/attrs.h"

#define NAMES 50000

static void test_a_long_list_holds_each_name_once(void **state)
{
	static char names[NAMES][16];
	struct fast_arena arena = {0};
	struct fast_attrs set = {0};
	char upper[16];

	(void)state;
	for (unsigned i = 0; i < NAMES; i++) {
		(void)snprintf(names[i], sizeof(names[i]), "name%u", i);
		(void)snprintf(upper, sizeof(upper), "NAME%u", i / 2);
		assert_false(fast_attrs_has(&set, fast_name(names[i])));
		assert_true(fast_attrs_add(&arena, &set, names[i]));
		assert_true(fast_attrs_has(&set, fast_name(upper)));
		assert_true(fast_attrs_add(&arena, &set, upper));
		assert_int_equal(set.count, i + 1);
	}
	fast_arena_free(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_long_list_holds_each_name_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
