/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/crashes.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ldb-fast/folder/stores.h"

/* Far longer than the largest store takes. A damaged mutex blocks for good. */
#define PATIENCE 10 /* seconds */

static struct fast_slot *being_read; /* in the child */
static struct fast_slot *slots_end;
static uint64_t its_epoch;

/* To look each key up again reads the branch pages as a search does. */
static void read_tree(struct fast_txn *txn, enum fast_tree tree)
{
	struct ldb_val key = {0};
	struct ldb_val payload = {0};

	while (fast_txn_get(txn, tree, MDB_NEXT, &key, &payload)) {
		if (!fast_txn_get(txn, tree, MDB_SET_KEY, &key, &payload)) {
			fast_txn_fail(txn, MDB_CORRUPTED);
		}
	}
}

static void read_store(struct fast_file *file)
{
	struct fast_txn *txn = NULL;
	int ret = fast_store_open_env(file, its_epoch, false);

	if (ret == 0) {
		ret = fast_txn_begin(file->store.env, false, &txn);
	}
	if (ret == 0) {
		read_tree(txn, FAST_RECORDS);
		read_tree(txn, FAST_POSTINGS);
		ret = txn->error;
	}
	fast_txn_end(txn);
	fast_env_close(file->store.env, true);
	if (fast_env_is_damage(ret)) {
		being_read->damaged = its_epoch;
	}
}

/* The stores that are still unread may be damaged too, and cost a crash. */
static void on_fault(int signal)
{
	being_read->damaged = its_epoch;
	while (++being_read < slots_end) {
		being_read->damaged = being_read->epoch;
	}
	_exit(signal);
}

/* Runs in a child, and marks the stores that are damaged. */
static _Noreturn void read_stores(struct fast_session *session)
{
	static const int faults[] = {SIGSEGV, SIGBUS, SIGABRT, SIGALRM};
	sigset_t blocked;

	slots_end = session->folder.map->control->slots + FAST_FILES_MAX;
	sigfillset(&blocked);
	for (size_t i = 0; i < FAST_ARRAY_SIZE(faults); i++) {
		(void)signal(faults[i], on_fault);
		sigdelset(&blocked, faults[i]);
	}
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	for (size_t i = 0; i < FAST_FILES_MAX; i++) {
		being_read = &session->folder.map->control->slots[i];
		its_epoch = being_read->epoch;
		if (its_epoch != 0 && being_read->damaged != its_epoch) {
			/* It stands in for a partition that may be closed. */
			session->files->name = being_read->name;
			alarm(PATIENCE);
			read_store(session->files);
		}
	}
	_exit(0);
}

static void distrust_stores(struct fast_control *control)
{
	for (size_t i = 0; i < FAST_FILES_MAX; i++) {
		control->slots[i].damaged = control->slots[i].epoch;
	}
}

void fast_crashes_notice(struct fast_session *session)
{
	struct fast_control_map *map = session->folder.map;
	enum fast_guilt guilt = FAST_UNPROVEN;
	struct fast_deaths deaths = {0};
	pid_t child = -1;

	if (map != NULL) {
		deaths = fast_watch_reap(&map->watch);
	}
	if (!deaths.any) {
		return;
	}
	if (deaths.server != 0) {
		ldb_debug(session->ldb, LDB_DEBUG_FATAL,
			  "ldb-fast: %s: a server process crashed or was "
			  "killed during a request",
			  session->path);
		fast_count(session, FAST_CRASHES, 1);
		guilt = fast_suspects_add(&map->control->processes.suspects,
					  deaths.server, (uint64_t)time(NULL));
	}
	/* Some damage shows only when a page is changed. */
	if (!deaths.in_update && guilt == FAST_UNPROVEN) {
		child = fork();
	}
	if (child == 0) {
		/* No server waits on account of a tool. */
		if (map->watch.is_server && deaths.server == 0 && fork() != 0) {
			_exit(0);
		}
		read_stores(session);
	} else if (child > 0) {
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	}
	if (child == -1 && (deaths.in_update || deaths.server != 0)) {
		distrust_stores(map->control);
	}
	if (guilt == FAST_GUILTY) {
		fast_session_switch_off(session, FAST_OFF_CRASHES);
	}
}
