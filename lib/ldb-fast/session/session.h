/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What ldb-fast keeps for one ldb_context, for as long as that lasts.
 *
 * What lasts longer is in process/. What lasts for one read lock is
 * the lock itself and each file's snapshot, and one request's data is in
 * request.h.
 */
#ifndef LDB_FAST_SESSION_SESSION_H
#define LDB_FAST_SESSION_SESSION_H

#include "ldb-fast/samba/code.h"
#include "ldb-fast/session/lock.h"
#include "ldb-fast/process/settings.h"
#include "ldb-fast/stats/control.h"
#include "ldb-fast/value/syntax.h"

enum fast_mode {
	FAST_MODE_SERVE,
	FAST_MODE_SHADOW,
	FAST_MODE_VERIFY
};

/*
 * What a connection may do in place of Samba's own code. Each is granted by
 * name in modules/attach/stack.c, and tested with fast_can().
 */
enum fast_capability {
	FAST_CAN_DEFER_LOCK = 1 << 0,	 /* lazy_lock */
	FAST_CAN_PAGE = 1 << 1,		 /* paged */
	FAST_CAN_VIEW = 1 << 2,		 /* paged, for a VLV */
	FAST_CAN_SORT = 1 << 3,		 /* sorted */
	FAST_CAN_PROBE_ACLREAD = 1 << 4, /* acl_tap: ask it for verdicts */
	FAST_CAN_SKIP_ACLREAD = 1 << 5,	 /* acl_memo */
	FAST_CAN_CONSTRUCT = 1 << 6,	 /* operational */
	FAST_CAN_CONSTRUCT_FOR_LOGON = 1 << 7,
	FAST_CAN_SKIP_IDLE = 1 << 8, /* direct */
	FAST_CAN_ROUTE = 1 << 9,     /* route */
	FAST_CAN_SKIP_IN_TRANSACTION = 1 << 10,
	FAST_CAN_HOLD_SCHEMA = 1 << 11, /* see fast_request_hold_schema() */
	FAST_CAN_RECALL = 1 << 13,	/* recall */
	FAST_CAN_MATCH = 1 << 12 /* for any caller; without it, only narrow */
};

/* The chain of modules. It is fixed once Samba's have started. */
struct fast_stack {
	struct ldb_module **head;
	struct ldb_module *check;
	struct ldb_module *gate;
	bool is_dc;
	bool is_known;	 /* Samba's modules are those of samba/stack.h */
	bool incomplete; /* one of its files is on bare stock */
	bool starting;	 /* see is_first_start() in modules/attach/stack.c */
	bool has_schema;
	uint64_t opened_state;	/* see access/caller.h; 0 if not known */
	struct fast_code build; /* its name is empty unless is_known */
	unsigned capabilities;

	/*
	 * Modules that others reach past their neighbours. A known stack has
	 * all of Samba's, so that one is set says nothing about a capability.
	 */
	struct ldb_module *rootdse;
	struct ldb_module *paged_results;
	struct ldb_module *vlv;
	struct ldb_module *extended_dn_in;
	struct ldb_module *aclread;
	struct ldb_module *tap; /* ours, just below aclread */
	struct ldb_module *encrypted_secrets;
	struct ldb_module *operational;
	struct ldb_module *extended_dn_out;
	struct ldb_module *partition;

	/* Of enum fast_part: left out, though the settings do not skip it. */
	unsigned out_for_code;	/* Samba's code is not accepted */
	unsigned out_for_stack; /* Samba's stack is not known */
};

/* Where our files are. All NULL while the database is not enabled. */
struct fast_folder {
	char *directory; /* on disk: logs, and why ldb-fast is switched off */
	char *tmpfs;	 /* the parent of memory */
	char *memory;	 /* every derived file; NULL if it can't be had */
	int error;	 /* why map is NULL: see folder/folder.h */
	char *configfile;
	char *accepted; /* from the marker */
	struct fast_control_map *map;
	/* Of the request under way, or all zeroes: see fault/suspects.h. */
	struct fast_mark {
		uint32_t kind;
		bool for_stock;	   /* it runs unmarked, as if we were off */
		bool lacked_store; /* so surviving it proves nothing */
	} mark;
	struct fast_handle *label; /* see folder/label.h */
	struct fast_handle *level_label;
	bool shadow;	 /* the marker asks for it */
	bool may_create; /* the marker is one that this process can trust */
	uint64_t next_refresh;
};

struct fast_session {
	struct ldb_context *ldb;
	const char *path;
	struct fast_owner owner;
	uint64_t file_id; /* see shm/tmpfs.h */
	unsigned fork_generation;

	const struct fast_settings *settings; /* the process's */
	uint64_t settings_hash; /* 0 unless they are all from smb.conf */
	enum fast_mode mode;
	bool mode_is_fixed; /* by the settings; otherwise it follows `enable` */
	bool forced;   /* by LDB_FAST: needs no marker, and builds in-process */
	bool observer; /* reports no state, and starts no repair */
	bool cache_size_is_option;
	char *named_directory; /* by `disable`, which has removed the marker */

	struct fast_stack stack;
	struct fast_folder folder;
	struct fast_lock *lock;
	struct fast_syntaxes syntaxes;
	uint64_t handlers_serial; /* of a schema whose handlers the context has
				   */

	struct fast_file *files; /* the one opened by name comes first */
	struct fast_file *schema_file;
	struct fast_file *config_file;
	struct fast_partitions *partitions; /* see partitions.h */

	struct fast_caller *caller;
	struct fast_cursors *cursors;
	struct fast_recall *recall;
	struct fast_reads *reads; /* while they are noted: see pin/reads.h */
	struct fast_stopwatch *stopwatch; /* in shadow mode */
	uint64_t opened_at; /* in CPU time, if the pool could have saved that */
	struct fast_json *trace; /* an open array, while explain runs */

	/* For top and the slow log: see modules/gate/report.c. */
	struct fast_who who;
	bool who_is_known;
	struct fast_transaction *transaction;

	/*
	 * The one that the gate is running, or NULL. The searches that Samba's
	 * modules make on its behalf carry no pblock to find it by.
	 */
	struct fast_request *request;
};

/* NULL if the context is on bare stock. */
struct fast_session *fast_session_of(struct ldb_context *ldb);

/* session may be NULL. False when out of memory. */
bool fast_session_register(struct ldb_context *ldb,
			   struct fast_session *session);

static inline bool fast_can(const struct fast_session *session,
			    enum fast_capability capability)
{
	return (session->stack.capabilities & capability) != 0;
}

/* Whether derived data is to be used and kept up. */
static inline bool fast_session_is_on(const struct fast_session *session)
{
	return session->folder.map != NULL && !session->folder.mark.for_stock &&
	       session->folder.map->control->switched == FAST_SWITCHED_ON;
}

/* Whether the database was last enabled with --shadow. */
bool fast_session_is_enabled_in_shadow(const struct fast_session *session);

/* Takes up the mode that `enable` asked for. No request may be running. */
void fast_session_follow_enable(struct fast_session *session);

/* Whether the context reads the smb.conf of the DC that it has open. */
bool fast_session_has_own_settings(const struct fast_session *session);

/* A hash of what the settings, and a newer Samba, want in or out of a store. */
uint64_t fast_session_index_choices(const struct fast_session *session);

/* Whether we, the marker or the settings vouch for this code of Samba's. */
bool fast_session_accepts(const struct fast_session *session,
			  const struct fast_code *code);

/* The same for the stack's build, unless the settings accept none. */
bool fast_session_accepts_build(const struct fast_session *session);

/* Switches every process to stock, after a reboot too, and logs why. */
void fast_session_switch_off(struct fast_session *session,
			     enum fast_switch why);

/* Undoes that. Returns an errno value. */
int fast_session_switch_on(struct fast_session *session);

/*
 * Counts an answer that differed from stock's. It switches a serving ldb-fast
 * off. In shadow mode it is remembered, after a reboot too, until it is
 * forgotten.
 */
void fast_session_note_mismatch(struct fast_session *session);

/* Returns an errno value. */
int fast_session_forget_mismatch(const struct fast_session *session);

/* Gives a new control file any switch-off or mismatch that the disk records. */
void fast_session_recall_switch(struct fast_session *session);

static inline void fast_count(const struct fast_session *session,
			      enum fast_counter counter, uint64_t amount)
{
	if (session->folder.map != NULL) {
		atomic_fetch_add_explicit(
			&session->folder.map->control->counters[counter],
			amount, memory_order_relaxed);
	}
}

#endif
