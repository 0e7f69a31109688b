/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A damaged store gives an error, a crash, or the right answer for the version
 * that its header names. An older version is fine: its stamp no longer fits the
 * database. Opening it never crashes unless a page that it reads is damaged.
 */
#include "tests/lib/store_support.h"

#define VERSIONS 5
#define PAGE (4 * KIB)

/* LMDB's two headers, and the field in them that names the first page read. */
#define HEADER_BYTES 152
#define ROOT_FIELD 128

#define RANDOM_FLIPS 300

#define RECORDS 24

enum outcome {
	RIGHT,
	FAILED_REQUIREMENT, /* the exit status of require() */
	REFUSED,
	WRONG,
	CRASHED,
	OUTCOMES
};

/* A store after several commits, so its free pages hold old, sound blocks. */
struct subject {
	const struct scratch *scratch;
	struct model versions[VERSIONS];
	uint8_t *image;
	size_t size;
	int fd;
	unsigned outcomes[OUTCOMES];
};

/* Records 1 and 2 are long enough to need pages of their own. */
static void put_record(struct fast_txn *txn, uint32_t number)
{
	static const uint8_t bytes[PAGE];

	fast_record_put(txn, number, fast_val(bytes, number <= 2 ? PAGE : 400));
}

static struct subject *prepare(const struct scratch *scratch)
{
	static struct subject subject;
	struct fast_env *env = store_create(scratch);
	struct fast_txn *txn = store_begin(env, true);
	uint64_t seed = 1;

	for (uint32_t number = 1; number <= RECORDS; number++) {
		put_record(txn, number);
	}
	require(fast_txn_commit(txn) == 0);
	subject.scratch = scratch;
	for (unsigned i = 1; i < VERSIONS; i++) {
		subject.versions[i] = subject.versions[i - 1];
		model_commit(&subject.versions[i], env, &seed,
			     i == 1 ? 1000 : 30, 20);
	}
	subject.size = fast_env_size(env);
	fast_env_close(env, true);
	subject.image = malloc(subject.size);
	subject.fd = open(scratch->path, O_RDWR);
	require(read(subject.fd, subject.image, subject.size) ==
		(ssize_t)subject.size);
	return &subject;
}

static void write_at(const struct subject *subject, const void *bytes,
		     size_t size, size_t at)
{
	require(pwrite(subject->fd, bytes, size, (off_t)at) == (ssize_t)size);
}

static enum outcome judge(const struct subject *subject, struct fast_env *env)
{
	enum outcome outcome = RIGHT;
	struct fast_txn *txn = NULL;
	struct fast_meta meta;

	if (fast_txn_begin(env, false, &txn) != 0) {
		return REFUSED;
	}
	if (!fast_meta_get(txn, &meta) || meta.version >= VERSIONS ||
	    !model_matches(&subject->versions[meta.version], txn)) {
		outcome = txn->error == 0 ? WRONG : REFUSED;
	}
	fast_txn_end(txn);
	return outcome;
}

static enum outcome open_and_judge(const struct subject *subject)
{
	enum outcome outcome = REFUSED;
	struct fast_env *env = NULL;

	if (store_open(subject->scratch, &env) == 0) {
		outcome = judge(subject, env);
		fast_env_close(env, true);
	}
	return outcome;
}

static void exit_with_outcome(void *subject)
{
	/* LMDB prints its failed assertions. */
	close(STDERR_FILENO);
	_exit((int)open_and_judge(subject));
}

static enum outcome judge_in_child(const struct subject *subject)
{
	int status = child_run(exit_with_outcome, (void *)subject);

	require(status != -SIGALRM && status < CRASHED);
	return status < 0 ? CRASHED : (enum outcome)status;
}

static void flip(struct subject *subject, size_t bit,
		 enum outcome (*try)(const struct subject *))
{
	uint8_t byte = subject->image[bit / 8] ^ (uint8_t)(1U << bit % 8);

	write_at(subject, &byte, 1, bit / 8);
	subject->outcomes[try(subject)]++;
	write_at(subject, &subject->image[bit / 8], 1, bit / 8);
}

static void require_outcomes(const struct subject *subject)
{
	require(subject->outcomes[WRONG] == 0);
	require(subject->outcomes[FAILED_REQUIREMENT] == 0);
	require(subject->outcomes[RIGHT] > 0 && subject->outcomes[REFUSED] > 0);
}

/* In this process, so a crash fails the test. */
static void flip_headers(void *scratch)
{
	struct subject *subject = prepare(scratch);

	for (size_t bit = 0; bit < (size_t)HEADER_BYTES * 8; bit++) {
		/* A root that stays within the file is any page's damage. */
		if (bit / 8 != ROOT_FIELD) {
			flip(subject, bit, open_and_judge);
			flip(subject, PAGE * 8 + bit, open_and_judge);
		}
	}
	require_outcomes(subject);
}

static void zero_header_fields(void *scratch)
{
	struct subject *subject = prepare(scratch);
	const uint32_t zero = 0;

	for (size_t page = 0; page < 2 * PAGE; page += PAGE) {
		for (size_t at = page; at < page + HEADER_BYTES; at += 4) {
			write_at(subject, &zero, sizeof(zero), at);
			subject->outcomes[open_and_judge(subject)]++;
			write_at(subject, subject->image + at, sizeof(zero),
				 at);
		}
	}
	require_outcomes(subject);
}

static void flip_anywhere(void *scratch)
{
	struct subject *subject = prepare(scratch);
	uint64_t seed = 2;

	for (unsigned i = 0; i < RANDOM_FLIPS; i++) {
		flip(subject, random_below(&seed, subject->size * 8),
		     judge_in_child);
	}
	require_outcomes(subject);
}

static void cut_short(void *scratch)
{
	struct subject *subject = prepare(scratch);

	for (size_t size = 0; size <= subject->size; size += PAGE / 2) {
		struct fast_env *env = NULL;
		struct fast_handle *handle = NULL;

		write_at(subject, subject->image, subject->size, 0);
		require(store_open(scratch, &env) == 0);
		require(judge(subject, env) == RIGHT);
		require(ftruncate(subject->fd, (off_t)size) == 0);
		handle = (struct fast_handle *)env;
		handle->check(handle);
		require(judge(subject, env) ==
			(size < subject->size ? REFUSED : RIGHT));
		fast_env_close(env, true);
		subject->outcomes[judge_in_child(subject)]++;
	}
	require_outcomes(subject);
}

static void spoil_pages(void *scratch)
{
	struct subject *subject = prepare(scratch);
	uint64_t seed = 3;

	for (size_t at = 0; at < subject->size; at += PAGE) {
		uint8_t page[PAGE] = {0};

		write_at(subject, page, PAGE, at);
		subject->outcomes[judge_in_child(subject)]++;
		random_fill(&seed, page, PAGE);
		write_at(subject, page, PAGE, at);
		subject->outcomes[judge_in_child(subject)]++;
		write_at(subject, subject->image + at, PAGE, at);
	}
	require_outcomes(subject);
}

static void test_a_damaged_header_is_no_crash(void **state)
{
	assert_int_equal(child_run(flip_headers, *state), 0);
}

static void test_a_zeroed_header_field_is_no_crash(void **state)
{
	assert_int_equal(child_run(zero_header_fields, *state), 0);
}

static void test_a_flipped_bit_gives_no_wrong_answer(void **state)
{
	assert_int_equal(child_run(flip_anywhere, *state), 0);
}

static void test_truncation_gives_no_wrong_answer(void **state)
{
	assert_int_equal(child_run(cut_short, *state), 0);
}

static void test_a_lost_page_gives_no_wrong_answer(void **state)
{
	assert_int_equal(child_run(spoil_pages, *state), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_damaged_header_is_no_crash),
		scratch_test(test_a_zeroed_header_field_is_no_crash),
		scratch_test(test_truncation_gives_no_wrong_answer),
		scratch_test(test_a_lost_page_gives_no_wrong_answer),
		scratch_test(test_a_flipped_bit_gives_no_wrong_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
