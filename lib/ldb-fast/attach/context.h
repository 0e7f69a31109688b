/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What ldb-fast keeps for one ldb_context: its settings, its database files,
 * and its view of the folder that it shares with other processes.
 */
#ifndef LDB_FAST_ATTACH_CONTEXT_H
#define LDB_FAST_ATTACH_CONTEXT_H

#include "ldb-fast/attach/settings.h"
#include "ldb-fast/samba/code.h"
#include "ldb-fast/samba/oids.h"
#include "ldb-fast/samba/token.h"
#include "ldb-fast/fault/boundary.h"
#include "ldb-fast/stats/control.h"
#include "ldb-fast/store/syntax.h"

enum fast_mode {
	FAST_MODE_SERVE,
	FAST_MODE_SHADOW,
	FAST_MODE_VERIFY
};

/* The read lock over all of the context's files: see db/lock.h. */
struct fast_lock {
	struct ldb_module *module; /* stock's locks are those of its next */
	unsigned depth;
	bool held;
	bool deferrable; /* the gate is above every module that searches */
	bool may_defer;
	bool deferred;
	struct ldb_request *attempt; /* the search that can be run again */
	bool spoiled;
	bool hollow; /* taken in a transaction, so stock locked nothing */
	bool lost;   /* locking again failed, so there is nothing to release */
	enum fast_fallback given_up; /* see fast_give_up() */
};

/* What the backends did for the caller's current search. */
struct fast_tally {
	uint64_t entries_read;
	uint64_t answered;
	enum fast_fallback fallback;
	bool walked_chain;
	bool paged; /* by our module, which can repeat a page that failed */
	char unindexed[64];
	uint64_t
		deadline; /* of a check, in the thread's processor time; or 0 */
};

static inline bool fast_tally_is_late(const struct fast_tally *tally)
{
	return tally->deadline != 0 &&
	       fast_clock(CLOCK_THREAD_CPUTIME_ID) >= tally->deadline;
}

/*
 * Modules that others reach past their neighbours. NULL unless on a DC
 * whose stack is known, and whose code for that module is accepted.
 */
struct fast_stack {
	struct ldb_module *aclread;
	struct ldb_module *tap; /* ours, just below aclread */
	struct ldb_module *operational;

	/* Of enum fast_part: what the settings did not skip, but is left out.
	 */
	unsigned out_for_code;	/* Samba's code is not accepted */
	unsigned out_for_stack; /* Samba's stack is not known */
};

struct fast_context {
	struct ldb_context *ldb;
	struct ldb_module **head;
	struct ldb_module *gate;
	struct fast_stack stack;
	struct fast_db *dbs; /* the file that was opened by name comes first */
	struct fast_db *schema_db;
	struct fast_db *config_db;
	uint64_t opened_state; /* see access/caller.h; 0 if not known */

	const char *path;
	struct fast_owner owner;
	struct fast_settings *settings;
	enum fast_mode mode;
	bool forced;   /* by LDB_FAST: needs no marker, and builds in-process */
	bool observer; /* reports no state, and starts no repair */
	bool is_dc;
	bool starting;	 /* see is_first_start() in modules/attach/stack.c */
	bool incomplete; /* one of its files is on bare stock */
	bool cache_size_is_option;
	unsigned birth;

	/* All NULL while the database is not enabled. */
	char *directory;
	char *configfile;
	char *accepted; /* from the marker */
	struct fast_shared *shared;
	struct fast_watch *watch;
	bool may_create; /* the marker is one that this process can trust */
	uint64_t next_refresh;

	bool suspended; /* stock answers, for a comparison or in shadow mode */
	bool checking;	/* a search is being run both ways */
	struct fast_lock lock;
	struct fast_tally tally;
	struct fast_syntaxes syntaxes;
	struct fast_caller *caller;
	struct fast_cursors *cursors;
	struct fast_trace *trace;
	struct {
		uint64_t state;
		uint64_t print;
	} schema; /* the facts last read from the schema partition */
};

/*
 * Called before stock connects. Returns NULL, leaving the ldb_context on bare
 * stock, unless the database at path is enabled and ldb-fast can serve it.
 */
struct fast_context *fast_context_new(struct ldb_context *ldb, const char *path,
				      const char *const *options,
				      struct ldb_module **head);

/* Called after stock has connected, and perhaps made the file. */
bool fast_context_start(struct fast_context *ctx, const char *path);

/* Leaves the ldb_context on bare stock after all. */
void fast_context_drop(struct fast_context *ctx);

struct fast_context *fast_context_of(struct ldb_context *ldb);

/*
 * Notices `enable`, `disable`, a removed folder and crashes. It looks four
 * times a second at most, unless now is set. No snapshot may be in use.
 */
void fast_context_refresh(struct fast_context *ctx, bool now);

/* Whether derived data is to be used and kept up. */
bool fast_context_is_on(struct fast_context *ctx);

/* Whether searches may take the fast path at this moment. */
static inline bool fast_context_serves(struct fast_context *ctx)
{
	return !ctx->suspended && fast_context_is_on(ctx);
}

/* False while a DC is still starting, and has no schema to match with. */
bool fast_context_is_ready(const struct fast_context *ctx);

/* Whether the context reads the smb.conf of the DC that it has open. */
bool fast_context_has_own_settings(const struct fast_context *ctx);

/* A hash of what the settings, and a newer Samba, want in or out of a store. */
uint64_t fast_context_index_choices(const struct fast_context *ctx);

/* Whether we, the marker or the settings vouch for this code of Samba's. */
bool fast_context_accepts(const struct fast_context *ctx,
			  const struct fast_code *code);

/* Switches every process to stock, and logs why. */
void fast_context_switch_off(struct fast_context *ctx, enum fast_switch why);

static inline void fast_count(struct fast_context *ctx,
			      enum fast_counter counter, uint64_t amount)
{
	if (ctx->shared != NULL) {
		atomic_fetch_add_explicit(
			&ctx->shared->control->counters[counter], amount,
			memory_order_relaxed);
	}
}

#endif
