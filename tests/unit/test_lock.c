/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The read lock's states over a stock backend, and the rules of a request. */
#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/forward.h"
#include "tests/lib/support.h"

struct file {
	const char *path;
	const char *url;
	struct ldb_module *stock;
	struct fast_backend backend;
};

static struct ldb_context *ldb;
static struct file file;
static struct fast_lock *lock;

static const struct ldb_module_ops no_ops = {.name = "above"};

static void open_file(struct file *opened, const char *path, bool is_tdb)
{
	const char *url =
		talloc_asprintf(ldb, "%s://%s", is_tdb ? "tdb" : "mdb", path);

	opened->path = path;
	opened->url = url;
	require(ldb_module_connect_backend(ldb, url, NULL, &opened->stock) ==
		LDB_SUCCESS);
	require(fast_backend_init(ldb, &opened->backend, opened->stock, path,
				  is_tdb));
}

static void make_lock(const struct scratch *scratch, bool is_tdb)
{
	struct ldb_module *module = ldb_module_new(ldb, ldb, "above", &no_ops);

	open_file(&file, scratch->path, is_tdb);
	ldb_module_set_next(module, file.stock);
	lock = fast_lock_new(ldb, module);
	require(lock != NULL && fast_lock_add_file(lock, &file.backend));
}

static int setup(void **state)
{
	ldb = bare_ldb();
	ldb_set_flags(ldb, LDB_FLG_NOSYNC);
	require(fast_stock_find() == NULL);
	return scratch_setup(state);
}

static int teardown(void **state)
{
	TALLOC_FREE(ldb);
	return scratch_teardown(state);
}

static void add_entry(void *arg)
{
	const struct file *target = arg;
	struct ldb_context *own = bare_ldb();
	struct ldb_message *msg = ldb_msg_new(own);

	require(msg != NULL);
	require(ldb_connect(own, target->url, LDB_FLG_NOSYNC, NULL) == 0);
	/* An mdb file that is keyed by DN takes only special records. */
	msg->dn = ldb_dn_new_fmt(msg, own, "@NEW%d", (int)getpid());
	require(ldb_msg_add_string(msg, "sn", "new") == LDB_SUCCESS);
	require(ldb_add(own, msg) == LDB_SUCCESS);
}

static void commit_elsewhere(struct file *target)
{
	assert_int_equal(child_run(add_entry, target), 0);
}

static void exit_with_lock_type(void *arg)
{
	struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

	require(fcntl(open(file.path, O_RDWR), F_GETLK, &range) == 0);
	_exit(range.l_type == F_UNLCK ? 10 : 11);
}

/* As the kernel sees it, from another process. */
static bool keeps_writers_out(void)
{
	const int status = child_run(exit_with_lock_type, NULL);

	require(status == 10 || status == 11);
	return status == 11;
}

#define assert_state(state, depth)                                \
	do {                                                      \
		assert_int_equal(fast_lock_state(lock), (state)); \
		assert_int_equal(fast_lock_depth(lock), (depth)); \
	} while (0)

static enum fast_lock_state take_as_gate(void)
{
	fast_lock_allow_deferral(lock);
	assert_int_equal(fast_lock_take(lock), LDB_SUCCESS);
	return fast_lock_state(lock);
}

static void release(void)
{
	assert_int_equal(fast_lock_release(lock), LDB_SUCCESS);
	assert_state(FAST_LOCK_FREE, 0);
	assert_true(fast_lock_is_valid(lock));
}

/* The state that one search by the gate gets. */
static enum fast_lock_state search_once(void)
{
	const enum fast_lock_state state = take_as_gate();

	release();
	return state;
}

static void defer(const struct scratch *scratch)
{
	make_lock(scratch, true);
	assert_int_equal(search_once(), FAST_LOCK_HELD);
	assert_int_equal(take_as_gate(), FAST_LOCK_DEFERRED);
}

static void hold_once_on_mdb(const struct scratch *scratch)
{
	if (fast_stock.mdb_connect == NULL) {
		skip();
	}
	make_lock(scratch, false);
	assert_int_equal(search_once(), FAST_LOCK_HELD);
}

static void test_the_first_lock_is_real(void **state)
{
	make_lock(*state, true);
	assert_state(FAST_LOCK_FREE, 0);
	fast_lock_allow_deferral(lock);
	assert_state(FAST_LOCK_DEFERRABLE, 0);
	assert_int_equal(fast_lock_take(lock), LDB_SUCCESS);
	assert_state(FAST_LOCK_HELD, 1);
	assert_true(fast_lock_acquire(lock));
	assert_true(keeps_writers_out());
	release();
	assert_false(keeps_writers_out());
}

static void test_a_lock_is_deferred_only_when_allowed(void **state)
{
	defer(*state);
	assert_true(fast_lock_is_valid(lock));
	assert_false(keeps_writers_out());
	release();
	assert_int_equal(fast_lock_take(lock), LDB_SUCCESS);
	assert_state(FAST_LOCK_HELD, 1);
	assert_true(keeps_writers_out());
	release();
}

static void test_acquiring_makes_it_real_once(void **state)
{
	defer(*state);
	assert_true(fast_lock_acquire(lock));
	assert_true(fast_lock_acquire(lock));
	assert_state(FAST_LOCK_HELD, 1);
	assert_true(keeps_writers_out());
	release();
	assert_false(keeps_writers_out());
	assert_int_equal(search_once(), FAST_LOCK_DEFERRED);
}

static void test_a_commit_makes_the_next_lock_real(void **state)
{
	defer(*state);
	release();
	commit_elsewhere(&file);
	assert_int_equal(search_once(), FAST_LOCK_HELD);
	assert_int_equal(search_once(), FAST_LOCK_DEFERRED);
	fast_lock_forget_counts(lock);
	assert_int_equal(search_once(), FAST_LOCK_HELD);
}

static void test_a_commit_before_acquiring_invalidates(void **state)
{
	defer(*state);
	commit_elsewhere(&file);
	assert_true(fast_lock_is_valid(lock));
	assert_false(fast_lock_acquire(lock));
	assert_false(fast_lock_acquire(lock));
	assert_state(FAST_LOCK_INVALIDATED, 1);
	assert_false(fast_lock_is_valid(lock));
	assert_true(keeps_writers_out());
	release();
	assert_false(keeps_writers_out());
	assert_int_equal(search_once(), FAST_LOCK_DEFERRED);
}

static void test_a_commit_that_was_not_met_is_noticed_later(void **state)
{
	defer(*state);
	commit_elsewhere(&file);
	release();
	assert_int_equal(search_once(), FAST_LOCK_HELD);
}

static void test_every_file_counts_until_it_is_removed(void **state)
{
	const struct scratch *scratch = *state;
	struct file other = {0};

	defer(scratch);
	release();
	open_file(&other, talloc_asprintf(ldb, "%s-2", scratch->path), true);
	assert_true(fast_lock_add_file(lock, &other.backend));
	assert_int_equal(search_once(), FAST_LOCK_HELD);
	assert_int_equal(take_as_gate(), FAST_LOCK_DEFERRED);
	commit_elsewhere(&other);
	assert_false(fast_lock_acquire(lock));
	release();

	fast_lock_remove_file(lock, &other.backend);
	commit_elsewhere(&other);
	assert_int_equal(search_once(), FAST_LOCK_DEFERRED);
	commit_elsewhere(&file);
	assert_int_equal(search_once(), FAST_LOCK_HELD);
}

static void test_nested_locks_are_only_counted(void **state)
{
	defer(*state);
	assert_int_equal(take_as_gate(), FAST_LOCK_DEFERRED);
	assert_state(FAST_LOCK_DEFERRED, 2);
	assert_true(fast_lock_acquire(lock));
	assert_int_equal(take_as_gate(), FAST_LOCK_HELD);
	for (unsigned depth = 2; depth > 0; depth--) {
		assert_int_equal(fast_lock_release(lock), LDB_SUCCESS);
		assert_state(FAST_LOCK_HELD, depth);
		assert_true(keeps_writers_out());
	}
	release();
	assert_false(keeps_writers_out());
}

/* A cancelled transaction's count is used again, so none is noted in one. */
static void test_a_transaction_never_defers(void **state)
{
	defer(*state);
	release();
	assert_int_equal(fast_backend_hold(&file.backend, false), LDB_SUCCESS);
	assert_int_equal(search_once(), FAST_LOCK_IN_TRANSACTION);
	assert_int_equal(take_as_gate(), FAST_LOCK_IN_TRANSACTION);
	assert_true(fast_lock_acquire(lock));
	release();
	fast_backend_release(&file.backend);
	assert_false(keeps_writers_out());
	assert_int_equal(take_as_gate(), FAST_LOCK_HELD);
	assert_true(keeps_writers_out());
	release();
}

/* Stock refuses to lock a file that another process opened. */
static void fail_to_acquire(void *arg)
{
	require(!fast_lock_acquire(lock));
	require(fast_lock_state(lock) == FAST_LOCK_FAILED);
	require(!fast_lock_is_valid(lock) && !fast_lock_acquire(lock));
	/* Stock would refuse to unlock, too. */
	require(fast_lock_release(lock) == LDB_SUCCESS);
	require(fast_lock_state(lock) == FAST_LOCK_FREE);
	fast_lock_allow_deferral(lock);
	require(fast_lock_take(lock) == LDB_ERR_PROTOCOL_ERROR);
}

static void fail_to_take(void *arg)
{
	for (int i = 0; i < 2; i++) {
		require(fast_lock_take(lock) == LDB_ERR_PROTOCOL_ERROR);
		require(fast_lock_state(lock) == FAST_LOCK_FREE);
		require(fast_lock_depth(lock) == 0);
		fast_lock_allow_deferral(lock);
	}
}

static void test_no_lock_is_deferred_after_a_failure(void **state)
{
	defer(*state);
	assert_int_equal(child_run(fail_to_acquire, NULL), 0);
	release();
	assert_int_equal(child_run(fail_to_take, NULL), 0);
}

static int refuse_lock(struct ldb_module *module)
{
	return LDB_ERR_BUSY;
}

static int release_lock(struct ldb_module *module)
{
	return fast_lock_release(lock);
}

static void test_a_lost_lock_is_not_unlocked(void **state)
{
	static const struct ldb_module_ops ops = {
		.name = "refusing",
		.read_lock = refuse_lock,
		.read_unlock = release_lock,
	};
	struct ldb_module *top = ldb_module_new(ldb, ldb, "top", &no_ops);

	ldb_module_set_next(top, ldb_module_new(ldb, ldb, "refusing", &ops));
	defer(*state);
	commit_elsewhere(&file);
	assert_int_equal(fast_lock_renew(lock, top), LDB_ERR_BUSY);
	fast_lock_allow_deferral(lock);
	assert_state(FAST_LOCK_LOST, 0);
	release();
	/* Stock counts its locks, so one unlock too many would show here. */
	assert_int_equal(fast_lock_take(lock), LDB_SUCCESS);
	assert_true(keeps_writers_out());
	release();
	assert_false(keeps_writers_out());
}

static void test_mdb_defers_as_tdb_does(void **state)
{
	hold_once_on_mdb(*state);
	assert_int_equal(search_once(), FAST_LOCK_DEFERRED);
	commit_elsewhere(&file);
	assert_int_equal(search_once(), FAST_LOCK_HELD);
	assert_int_equal(take_as_gate(), FAST_LOCK_DEFERRED);
	assert_true(fast_lock_acquire(lock));
	release();
	assert_int_equal(take_as_gate(), FAST_LOCK_DEFERRED);
	commit_elsewhere(&file);
	assert_false(fast_lock_acquire(lock));
	assert_state(FAST_LOCK_INVALIDATED, 1);
	release();
	assert_int_equal(fast_backend_hold(&file.backend, false), LDB_SUCCESS);
	file.backend.writing = true;
	assert_int_equal(search_once(), FAST_LOCK_IN_TRANSACTION);
	fast_backend_release(&file.backend);
}

static int read_record(const struct file *from, const char *key)
{
	struct ldb_message *msg = NULL;
	/* Stock's keys end in a NUL. */
	const int ret = fast_lock_read(lock, ldb, &from->backend,
				       fast_val(key, strlen(key) + 1), &msg);

	assert_true((ret == LDB_SUCCESS) == (msg != NULL));
	if (msg != NULL) {
		assert_string_equal(ldb_dn_get_linearized(msg->dn),
				    key + strlen("DN="));
	}
	return ret;
}

#define BASEINFO "DN=@BASEINFO"

static void test_reading_one_file_leaves_the_lock_deferred(void **state)
{
	defer(*state);
	assert_int_equal(read_record(&file, BASEINFO), LDB_SUCCESS);
	assert_int_equal(read_record(&file, "DN=@NONE"),
			 LDB_ERR_NO_SUCH_OBJECT);
	assert_state(FAST_LOCK_DEFERRED, 1);
	assert_false(keeps_writers_out());
	release();
}

static unsigned reads_until_held(void)
{
	unsigned reads = 0;

	while (fast_lock_state(lock) == FAST_LOCK_DEFERRED) {
		assert_int_equal(read_record(&file, BASEINFO), LDB_SUCCESS);
		assert_true(++reads < 100);
	}
	assert_state(FAST_LOCK_HELD, 1);
	return reads;
}

static void test_many_reads_acquire_the_lock(void **state)
{
	unsigned reads = 0;

	defer(*state);
	reads = reads_until_held();
	assert_true(reads > 1);
	assert_int_equal(read_record(&file, BASEINFO), LDB_SUCCESS);
	assert_true(keeps_writers_out());
	release();
	assert_false(keeps_writers_out());
	/* Each deferred lock counts its own. */
	assert_int_equal(take_as_gate(), FAST_LOCK_DEFERRED);
	assert_int_equal(reads_until_held(), reads);
	release();
}

static void read_across_a_commit(void)
{
	assert_int_equal(read_record(&file, BASEINFO), LDB_SUCCESS);
	assert_state(FAST_LOCK_DEFERRED, 1);
	commit_elsewhere(&file);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(read_record(&file, BASEINFO), LDB_ERR_BUSY);
		assert_state(FAST_LOCK_INVALIDATED, 1);
	}
	release();
	assert_int_equal(take_as_gate(), FAST_LOCK_DEFERRED);
	assert_int_equal(read_record(&file, BASEINFO), LDB_SUCCESS);
	release();
}

static void test_a_read_after_a_commit_invalidates(void **state)
{
	defer(*state);
	read_across_a_commit();
	assert_false(keeps_writers_out());
}

static void test_a_read_after_a_commit_invalidates_on_mdb(void **state)
{
	hold_once_on_mdb(*state);
	assert_int_equal(take_as_gate(), FAST_LOCK_DEFERRED);
	read_across_a_commit();
}

static void test_a_read_minds_its_own_file_alone(void **state)
{
	const struct scratch *scratch = *state;
	struct file other = {0};

	defer(scratch);
	release();
	open_file(&other, talloc_asprintf(ldb, "%s-2", scratch->path), true);
	assert_true(fast_lock_add_file(lock, &other.backend));
	assert_int_equal(search_once(), FAST_LOCK_HELD);
	assert_int_equal(take_as_gate(), FAST_LOCK_DEFERRED);
	commit_elsewhere(&other);
	assert_int_equal(read_record(&file, BASEINFO), LDB_SUCCESS);
	assert_state(FAST_LOCK_DEFERRED, 1);
	assert_int_equal(read_record(&other, BASEINFO), LDB_ERR_BUSY);
	assert_int_equal(read_record(&file, BASEINFO), LDB_ERR_BUSY);
	release();
	fast_lock_remove_file(lock, &other.backend);
}

static void fail_to_read(void *arg)
{
	struct ldb_message *msg = NULL;

	require(fast_lock_read(lock, ldb, &file.backend,
			       fast_val(BASEINFO, sizeof(BASEINFO)),
			       &msg) == LDB_ERR_BUSY);
	require(msg == NULL && fast_lock_state(lock) == FAST_LOCK_FAILED);
}

static void test_a_file_that_cannot_be_locked_is_not_read(void **state)
{
	defer(*state);
	assert_int_equal(child_run(fail_to_read, NULL), 0);
	release();
}

static int64_t change_count(void)
{
	return fast_lock_change_count(lock, &file.backend);
}

static void count_across_commits(const struct scratch *scratch, bool is_tdb)
{
	struct file unknown = {0};
	int64_t first = 0;
	int64_t second = 0;

	make_lock(scratch, is_tdb);
	open_file(&unknown, talloc_asprintf(ldb, "%s-2", scratch->path), true);
	first = change_count();
	assert_int_not_equal(first, FAST_NO_CHANGE_COUNT);
	assert_int_equal(search_once(), FAST_LOCK_HELD);
	assert_int_equal(take_as_gate(), FAST_LOCK_DEFERRED);
	commit_elsewhere(&file);
	assert_int_equal(change_count(), first);
	assert_int_equal(fast_lock_change_count(lock, &unknown.backend),
			 FAST_NO_CHANGE_COUNT);
	release();

	second = change_count();
	assert_true(second > first);
	assert_int_equal(take_as_gate(), FAST_LOCK_HELD);
	if (!is_tdb) {
		commit_elsewhere(&file);
	}
	assert_int_equal(change_count(), second);
	release();
	assert_true(is_tdb || change_count() > second);

	assert_int_equal(fast_backend_hold(&file.backend, false), LDB_SUCCESS);
	file.backend.writing = true;
	assert_int_equal(change_count(), FAST_NO_CHANGE_COUNT);
	fast_backend_release(&file.backend);
}

static void test_the_count_is_of_the_state_that_is_read(void **state)
{
	count_across_commits(*state, true);
}

/* There, even a real lock lets a commit through. */
static void test_the_count_is_of_the_state_that_is_read_on_mdb(void **state)
{
	if (fast_stock.mdb_connect == NULL) {
		skip();
	}
	count_across_commits(*state, false);
}

static int ignore_reply(struct ldb_request *req, struct ldb_reply *ares)
{
	return LDB_SUCCESS;
}

/* With request, it is a caller's own, as the gate sends it down. */
static struct ldb_request *search_of(struct fast_request *request)
{
	struct ldb_request *req = NULL;
	struct fast_carrier *carrier = NULL;

	require(ldb_build_search_req(&req, ldb, ldb, NULL, LDB_SCOPE_SUBTREE,
				     NULL, NULL, NULL, NULL, ignore_reply,
				     NULL) == LDB_SUCCESS);
	carrier = fast_carrier_new(req, req, NULL, false);
	require(carrier != NULL);
	carrier->pb.request = request;
	req->controls = carrier->controls;
	return req;
}

static void test_a_session_has_one_request_at_a_time(void **state)
{
	struct fast_session session = {0};
	struct fast_checking checking = {.is_copy = true};
	struct fast_request request = {.copy = &checking};
	struct fast_request next = {0};

	assert_null(fast_request_of(&session));
	fast_request_begin(&request, &session);
	assert_ptr_equal(fast_request_of(&session), &request);
	assert_true(fast_is_checking(&session));
	fast_request_end(&request);
	assert_null(fast_request_of(&session));
	assert_false(fast_is_checking(&session));

	assert_true(checking.has_run);

	fast_request_begin(&next, &session);
	fast_request_end(&request);
	assert_ptr_equal(fast_request_of(&session), &next);
	assert_false(fast_is_checking(&session));
	fast_request_end(&next);
}

static void test_which_searches_are_served(void **state)
{
	struct fast_control control = {0};
	struct fast_control_map map = {.control = &control};
	struct fast_session session = {0};
	struct fast_request request = {0};

	assert_false(fast_session_serves(&session));
	session.folder.map = &map;
	assert_true(fast_session_serves(&session));
	assert_int_equal(fast_give_up(&session, FAST_FALLBACK_MEMORY),
			 LDB_ERR_OPERATIONS_ERROR);
	assert_false(fast_has_given_up(&session));
	session.mode = FAST_MODE_SHADOW;
	assert_false(fast_session_serves(&session));

	fast_request_begin(&request, &session);
	assert_true(fast_session_serves(&session));
	request.try = FAST_TRY_STOCK;
	assert_false(fast_session_serves(&session));
	request.try = FAST_TRY_LOCKED;
	assert_true(fast_session_serves(&session));
	control.switched = FAST_OFF_MISMATCH;
	assert_false(fast_session_serves(&session));
	control.switched = FAST_SWITCHED_ON;

	fast_give_up(&session, FAST_FALLBACK_MEMORY);
	assert_int_equal(request.outcome, FAST_FALLBACK_MEMORY);
	assert_true(fast_has_given_up(&session));
	assert_false(fast_session_serves(&session));
	fast_request_end(&request);
}

static void test_only_a_request_with_a_deadline_is_late(void **state)
{
	struct fast_checking checking = {0};
	struct fast_request request = {0};

	assert_false(fast_request_is_late(NULL));
	assert_false(fast_request_is_late(&request));
	request.copy = &checking;
	assert_false(fast_request_is_late(&request));
	checking.deadline = UINT64_MAX;
	assert_false(fast_request_is_late(&request));
	checking.deadline = 1;
	assert_true(fast_request_is_late(&request));
}

static void test_only_the_callers_own_search_is_discarded(void **state)
{
	struct fast_request request = {.try = FAST_TRY_UNLOCKED};
	struct ldb_request *own = search_of(&request);
	struct ldb_request *passed_on = search_of(NULL);
	struct ldb_request *aside = search_of(NULL);
	struct fast_session session = {0};

	passed_on->controls =
		fast_carrier_new(own, own, own->controls, true)->controls;
	defer(*state);
	session.lock = lock;
	assert_false(fast_is_discarded(&session, own));
	commit_elsewhere(&file);
	assert_false(fast_lock_acquire(lock));

	assert_true(fast_is_discarded(&session, own));
	assert_true(fast_is_discarded(&session, passed_on));
	assert_false(fast_is_discarded(&session, aside));
	request.try = FAST_TRY_LOCKED;
	assert_false(fast_is_discarded(&session, own));
	release();
}

#define lock_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		lock_test(test_the_first_lock_is_real),
		lock_test(test_a_lock_is_deferred_only_when_allowed),
		lock_test(test_acquiring_makes_it_real_once),
		lock_test(test_a_commit_makes_the_next_lock_real),
		lock_test(test_a_commit_before_acquiring_invalidates),
		lock_test(test_a_commit_that_was_not_met_is_noticed_later),
		lock_test(test_every_file_counts_until_it_is_removed),
		lock_test(test_nested_locks_are_only_counted),
		lock_test(test_a_transaction_never_defers),
		lock_test(test_no_lock_is_deferred_after_a_failure),
		lock_test(test_a_lost_lock_is_not_unlocked),
		lock_test(test_mdb_defers_as_tdb_does),
		lock_test(test_reading_one_file_leaves_the_lock_deferred),
		lock_test(test_many_reads_acquire_the_lock),
		lock_test(test_a_read_after_a_commit_invalidates),
		lock_test(test_a_read_after_a_commit_invalidates_on_mdb),
		lock_test(test_a_read_minds_its_own_file_alone),
		lock_test(test_a_file_that_cannot_be_locked_is_not_read),
		lock_test(test_the_count_is_of_the_state_that_is_read),
		lock_test(test_the_count_is_of_the_state_that_is_read_on_mdb),
		lock_test(test_a_session_has_one_request_at_a_time),
		lock_test(test_which_searches_are_served),
		lock_test(test_only_a_request_with_a_deadline_is_late),
		lock_test(test_only_the_callers_own_search_is_discarded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
