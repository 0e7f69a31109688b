/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A damaged store gives an error, or the right answer for the version that its
 * header names. An older version is fine: its stamp no longer fits the
 * database. Each test runs in a child, as the fault guard needs.
 */
#include "tests/unit/store_support.h"

#define VERSIONS 5
#define PAGE (4 * KIB)

/* Where LMDB keeps its own numbers: in the first two pages, and in the rest. */
#define META_BYTES 152
#define HEAD_BYTES 20
#define TAIL_BYTES 64
#define RANDOM_FLIPS 500

/* The fields of a page's head. */
#define PAGE_KIND 10
#define PAGE_LOWER 12
#define PAGE_OFFSETS 16

#define RECORDS 24

enum outcome {
	RIGHT,
	REFUSED,
	WRONG,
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

static enum outcome open_and_judge(struct subject *subject)
{
	enum outcome outcome = REFUSED;
	struct fast_env *env = NULL;

	if (store_open(subject->scratch, &env) == 0) {
		outcome = judge(subject, env);
		fast_env_close(env, true);
	}
	subject->outcomes[outcome]++;
	return outcome;
}

static void flip_and_read(struct subject *subject, size_t bit)
{
	uint8_t byte = subject->image[bit / 8] ^ (uint8_t)(1U << bit % 8);

	write_at(subject, &byte, 1, bit / 8);
	if (open_and_judge(subject) == WRONG) {
		fprintf(stderr, "page %zu, byte %zu, bit %zu: a wrong answer\n",
			bit / 8 / PAGE, bit / 8 % PAGE, bit % 8);
	}
	write_at(subject, &subject->image[bit / 8], 1, bit / 8);
}

/* Splits, merges and frees pages. True if it committed. */
static bool write_some(const struct subject *subject, struct fast_env *env)
{
	struct model model = subject->versions[VERSIONS - 1];
	struct fast_txn *txn = NULL;
	uint64_t seed = 9;

	if (fast_txn_begin(env, true, &txn) != 0) {
		return false;
	}
	put_record(txn, 1);
	for (uint32_t number = 2; number <= RECORDS / 2; number++) {
		fast_record_delete(txn, number);
	}
	model_change(&model, txn, &seed, 60, 30);
	return fast_txn_commit(txn) == 0;
}

/* What would go wrong here is the heap: ASan or free() would end the child. */
static void flip_and_write(struct subject *subject, size_t bit)
{
	uint8_t byte = subject->image[bit / 8] ^ (uint8_t)(1U << bit % 8);
	struct fast_env *env = NULL;
	bool committed = false;

	write_at(subject, subject->image, subject->size, 0);
	write_at(subject, &byte, 1, bit / 8);
	if (store_open(subject->scratch, &env) == 0) {
		committed = write_some(subject, env);
		fast_env_close(env, true);
	}
	subject->outcomes[committed ? RIGHT : REFUSED]++;
}

static void require_outcomes(const struct subject *subject)
{
	require(subject->outcomes[WRONG] == 0);
	require(subject->outcomes[RIGHT] > 0 && subject->outcomes[REFUSED] > 0);
}

static void flip_bits(struct subject *subject,
		      void (*flip)(struct subject *, size_t bit))
{
	uint64_t seed = 2;

	for (size_t page = 0; page < subject->size / PAGE; page++) {
		size_t bytes = page < 2 ? META_BYTES : HEAD_BYTES;

		/* All of the start, and a bit of each byte in the last nodes.
		 */
		for (size_t bit = 0; bit < bytes * 8; bit++) {
			flip(subject, page * PAGE * 8 + bit);
		}
		for (size_t at = PAGE - TAIL_BYTES; at < PAGE; at++) {
			flip(subject,
			     (page * PAGE + at) * 8 + random_below(&seed, 8));
		}
	}
	for (unsigned i = 0; i < RANDOM_FLIPS; i++) {
		flip(subject, random_below(&seed, subject->size * 8));
	}
	require_outcomes(subject);
}

static void read_flipped(void *scratch)
{
	flip_bits(prepare(scratch), flip_and_read);
}

static void write_flipped(void *scratch)
{
	flip_bits(prepare(scratch), flip_and_write);
}

static void cut_short(void *scratch)
{
	struct subject *subject = prepare(scratch);

	for (size_t size = 0; size <= subject->size; size += PAGE / 4) {
		struct fast_env *env = NULL;

		write_at(subject, subject->image, subject->size, 0);
		require(store_open(scratch, &env) == 0);
		require(judge(subject, env) == RIGHT);
		require(ftruncate(subject->fd, (off_t)size) == 0);
		subject->outcomes[judge(subject, env)]++;
		fast_env_close(env, true);
		open_and_judge(subject);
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
		open_and_judge(subject);
		random_fill(&seed, page, PAGE);
		write_at(subject, page, PAGE, at);
		open_and_judge(subject);
		write_at(subject, subject->image + at, PAGE, at);
	}
	require_outcomes(subject);
}

/*
 * Few flips land on an old copy of a page, so this aims: each pointer of each
 * branch is set to each other page in turn.
 */
static void misdirect_pointers(void *scratch)
{
	struct subject *subject = prepare(scratch);

	for (size_t page = 2 * PAGE; page < subject->size; page += PAGE) {
		const uint8_t *start = subject->image + page;
		bool is_branch = fast_load16(start + PAGE_KIND) == 1;
		size_t end = is_branch ? fast_load16(start + PAGE_LOWER) : 0;

		for (size_t i = PAGE_OFFSETS; i < end; i += sizeof(uint16_t)) {
			size_t at = page + fast_load16(start + i);

			for (uint32_t to = 2; to < subject->size / PAGE; to++) {
				write_at(subject, &to, sizeof(to), at);
				open_and_judge(subject);
			}
			write_at(subject, subject->image + at, sizeof(uint32_t),
				 at);
		}
	}
	require_outcomes(subject);
}

static void test_an_old_copy_of_a_page_is_refused(void **state)
{
	assert_int_equal(child_run(misdirect_pointers, *state), 0);
}

static void test_a_flipped_bit_gives_no_wrong_answer(void **state)
{
	assert_int_equal(child_run(read_flipped, *state), 0);
}

static void test_a_flipped_bit_harms_no_writer(void **state)
{
	assert_int_equal(child_run(write_flipped, *state), 0);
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
		scratch_test(test_truncation_gives_no_wrong_answer),
		scratch_test(test_a_lost_page_gives_no_wrong_answer),
		scratch_test(test_an_old_copy_of_a_page_is_refused),
		scratch_test(test_a_flipped_bit_gives_no_wrong_answer),
		scratch_test(test_a_flipped_bit_harms_no_writer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
