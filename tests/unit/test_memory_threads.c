/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Magazines among threads. Under ASan, a rack that outlived one is a leak. */
#include "tests/lib/support.h"

#include <stdatomic.h>

#include "ldb-fast/memory/magazine.h"

#define SIZE 96

static void pass_blocks_on(void *arg, unsigned index)
{
	_Atomic(uint8_t *) *mailbox = arg;

	require(fast_block_idle_bytes() == 0);
	for (unsigned i = 0; i < 20000; i++) {
		uint8_t *block = fast_magazine_get(SIZE);

		memset(block, (int)(index + i), SIZE);
		block = atomic_exchange(mailbox, block);
		require(block == NULL || block[0] == block[SIZE - 1]);
		fast_magazine_put(block, SIZE);
	}
}

static void test_any_thread_may_put_a_block(void **state)
{
	_Atomic(uint8_t *) mailbox = NULL;

	threads_run(8, pass_blocks_on, &mailbox);
	assert_non_null(atomic_load(&mailbox));
	fast_magazine_put(atomic_load(&mailbox), SIZE);
}

static void reuse_in_child(void *block)
{
	require(fast_magazine_get(SIZE) == block);
	fast_magazine_put(block, SIZE);
}

static void fork_or_churn(void *arg, unsigned index)
{
	for (unsigned i = 0; i < (index == 0 ? 20 : 200000); i++) {
		void *block = fast_magazine_get(SIZE);

		fast_magazine_put(block, SIZE);
		require(index != 0 || child_run(reuse_in_child, block) == 0);
	}
}

static void test_a_child_keeps_its_threads_magazines(void **state)
{
	threads_run(3, fork_or_churn, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_thread_may_put_a_block),
		cmocka_unit_test(test_a_child_keeps_its_threads_magazines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
