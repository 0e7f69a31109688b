/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include "pblock/pblock.h"

/* The block never looks at a value, so any address of its own will do. */
#define MARK(part, name, type) static uint64_t mark_##name;
FAST_PBLOCK_FIELDS(MARK)

#define SET(part, name, type) \
	assert_true(fast_pblock_set_##name(pb, (type)&mark_##name));
#define UNSET(part, name, type) assert_true(fast_pblock_set_##name(pb, NULL));
#define IS_SET(part, name, type) \
	assert_ptr_equal(fast_pblock_get_##name(pb), &mark_##name);
#define IS_UNSET(part, name, type) assert_null(fast_pblock_get_##name(pb));
#define SET_FRESH(part, name, type) \
	IS_UNSET(part, name, type) SET(part, name, type)

static void test_fields_are_unset_until_set(void **state)
{
	struct fast_pblock *pb = NULL;

	FAST_PBLOCK_FIELDS(IS_UNSET)
	fast_pblock_free(pb);

	/* The second round gets the first one's memory back. */
	for (unsigned round = 0; round < 2; round++) {
		pb = fast_pblock_new((struct ldb_request *)state);
		assert_ptr_equal(pb->req, state);
		assert_null(pb->upper);
		FAST_PBLOCK_FIELDS(SET_FRESH)
		FAST_PBLOCK_FIELDS(IS_SET)
		pb->upper = pb;
		fast_pblock_free(pb);
	}
}

static void test_parts_are_made_on_first_use(void **state)
{
	struct fast_pblock *pb = fast_pblock_new(NULL);

	FAST_PBLOCK_FIELDS(IS_UNSET)
	FAST_PBLOCK_FIELDS(UNSET)
	FAST_PBLOCK_HEAD_FIELDS(SET)
	assert_int_equal(fast_pblock_bytes(pb), sizeof(*pb));

	FAST_PBLOCK_FIELDS(SET)
	assert_in_range(fast_pblock_bytes(pb), sizeof(*pb) + 1, 240);
	FAST_PBLOCK_FIELDS(UNSET)
	FAST_PBLOCK_FIELDS(IS_UNSET)
	fast_pblock_free(pb);
}

static void test_out_of_memory_leaves_the_field_unset(void **state)
{
	struct fast_pblock *pb = NULL;

	inject("alloc", 1);
	assert_null(fast_pblock_new(NULL));

	inject("alloc", 2);
	pb = fast_pblock_new(NULL);
	assert_false(fast_pblock_set_page(pb, (struct fast_page *)&mark_page));
	FAST_PBLOCK_FIELDS(IS_UNSET)
	fast_pblock_free(pb);
	inject(NULL, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_fields_are_unset_until_set),
		cmocka_unit_test(test_parts_are_made_on_first_use),
		cmocka_unit_test(test_out_of_memory_leaves_the_field_unset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
