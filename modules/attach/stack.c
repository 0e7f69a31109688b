/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/attach/stack.h"

#include "ldb-fast/samba/partition.h"
#include "ldb-fast/samba/stack.h"
#include "ldb-fast/folder/connect.h"
#include "ldb-fast/folder/label.h"
#include "modules/modules.h"

#define DIRECT_PATH                                                           \
	(FAST_CAN_SKIP_IDLE | FAST_CAN_ROUTE | FAST_CAN_CONSTRUCT_FOR_LOGON | \
	 FAST_CAN_SKIP_IN_TRANSACTION | FAST_CAN_HOLD_SCHEMA)

/* The verdicts that probes get then only narrow. */
#define ON_ANY_BUILD \
	(FAST_CAN_DEFER_LOCK | FAST_CAN_PROBE_ACLREAD | FAST_CAN_RECALL)

/* What each word of "skip modules" switches off. */
static const struct {
	enum fast_part part;
	unsigned capabilities;
} switches[] = {
	{FAST_LAZY_LOCK, FAST_CAN_DEFER_LOCK},
	{FAST_PAGED, FAST_CAN_PAGE | FAST_CAN_VIEW},
	{FAST_SORTED, FAST_CAN_SORT | FAST_CAN_VIEW},
	{FAST_ACL_MEMO, FAST_CAN_SKIP_ACLREAD},
	{FAST_OPERATIONAL, FAST_CAN_CONSTRUCT},
	{FAST_DIRECT, DIRECT_PATH},
	{FAST_RECALL, FAST_CAN_RECALL},
};

/* Ours that go among Samba's, each just above the one that is named. */
static const struct {
	enum fast_capability capability;
	const struct ldb_module_ops *ops;
	const char *above;
} upper_modules[] = {
	{FAST_CAN_RECALL, &fast_recall_ops, "resolve_oids"},
	{FAST_CAN_SKIP_IDLE, &fast_direct_ops, "dsdb_notification"},
	{FAST_CAN_PAGE, &fast_paged_ops, "dsdb_paged_results"},
	{FAST_CAN_SORT, &fast_sorted_ops, "server_sort"},
	{FAST_CAN_SKIP_ACLREAD, &fast_acl_memo_ops, "aclread"},
	{FAST_CAN_PROBE_ACLREAD, &fast_acl_tap_ops, "samldb"},
	{FAST_CAN_CONSTRUCT, &fast_operational_ops, "operational"},
	{FAST_CAN_ROUTE, &fast_route_ops, "extended_dn_out_ldb"},
};

/* The gate's operations, with one that arranges the stack once Samba's is up.
 */
static struct ldb_module_ops gate_ops;

struct layer {
	const struct ldb_module_ops *ops;
	unsigned part; /* the setting that leaves it out, or 0 */
	const struct ldb_module_ops *instead; /* or NULL */
};

/* The first three are for the whole context, and go on its first file alone. */
#define CONTEXT_LAYERS 3

static const struct layer layers[] = {
	{&fast_check_ops, 0, NULL},
	{&gate_ops, 0, NULL},
	{&fast_lazy_lock_ops, 0, NULL},
	{&fast_attr_prune_ops, FAST_ATTR_PRUNE, NULL},
	{&fast_scope_filter_ops, FAST_SCOPE_FILTER, &fast_full_scan_ops},
	{&fast_index_filter_ops, 0, NULL},
	{&fast_entry_cache_ops, 0, NULL},
	{&fast_answer_ops, 0, NULL},
	{&fast_index_sync_ops, 0, NULL},
};

static struct ldb_module *make(TALLOC_CTX *mem_ctx,
			       struct fast_session *session,
			       const struct ldb_module_ops *ops)
{
	struct ldb_module *module =
		ldb_module_new(mem_ctx, session->ldb, "struct ldb_module", ops);

	if (module != NULL) {
		ldb_module_set_private(module, session);
	}
	return module;
}

struct ldb_module *fast_stack_backend(struct fast_session *session,
				      struct ldb_module *stock,
				      const char *path, bool is_tdb)
{
	struct ldb_module *made[FAST_ARRAY_SIZE(layers) + 1] = {0};
	bool first = session->files == NULL;
	struct fast_file *file = NULL;
	size_t count = 0;

	/* The partition module keeps only the head, so it owns the rest. */
	for (size_t i = first ? 0 : CONTEXT_LAYERS; i < FAST_ARRAY_SIZE(layers);
	     i++) {
		const bool skipped =
			(layers[i].part & session->settings->skipped) != 0;
		const struct ldb_module_ops *ops =
			skipped ? layers[i].instead : layers[i].ops;

		if (ops == NULL) {
			continue;
		}
		made[count] = make(count == 0 ? (void *)session->ldb : made[0],
				   session, ops);
		if (made[count++] == NULL) {
			talloc_free(made[0]);
			return NULL;
		}
	}
	if (first) {
		session->stack.check = made[0];
		session->stack.gate = made[1];
		session->lock = fast_lock_new(session, made[2]);
	}
	if (session->lock != NULL) {
		file = fast_file_new(made[0], session, stock,
				     first ? session->path : path, is_tdb);
	}
	if (file == NULL) {
		talloc_free(made[0]);
		return NULL;
	}
	made[count] = talloc_steal(made[0], stock);
	for (size_t i = 0; i < count; i++) {
		ldb_module_set_next(made[i], made[i + 1]);
		if (!first || i >= CONTEXT_LAYERS) {
			ldb_module_set_private(made[i], file);
		}
	}
	return made[0];
}

/* The module just above the named one, or NULL. */
static struct ldb_module *above(const struct fast_session *session,
				const char *name)
{
	struct ldb_module *at = *session->stack.head;

	for (; ldb_module_next(at) != NULL; at = ldb_module_next(at)) {
		if (strcmp(ldb_module_get_name(ldb_module_next(at)), name) ==
		    0) {
			return at;
		}
	}
	return NULL;
}

static void insert(struct ldb_module *upper, struct ldb_module *module)
{
	ldb_module_set_next(module, ldb_module_next(upper));
	ldb_module_set_next(upper, module);
}

static struct ldb_module *named(const struct fast_session *session,
				const char *name)
{
	return ldb_module_next(above(session, name));
}

static void find_sambas_modules(struct fast_session *session)
{
	struct fast_stack *stack = &session->stack;

	stack->rootdse = named(session, "rootdse");
	stack->paged_results = named(session, "dsdb_paged_results");
	stack->vlv = named(session, "vlv");
	stack->extended_dn_in = named(session, "extended_dn_in");
	stack->aclread = named(session, "aclread");
	stack->encrypted_secrets = named(session, "encrypted_secrets");
	stack->operational = named(session, "operational");
	stack->extended_dn_out = named(session, "extended_dn_out_ldb");
	stack->partition = named(session, "partition");
}

/* The capabilities that Samba's code allows, in a known stack. */
static unsigned allowed_by_code(const struct fast_session *session)
{
	return fast_session_accepts_build(session) ? ~0U : ON_ANY_BUILD;
}

/* Takes out what the settings skip, and notes what else is left out. */
static unsigned apply_settings(const struct fast_session *session,
			       unsigned allowed, unsigned *left_out)
{
	for (size_t i = 0; i < FAST_ARRAY_SIZE(switches); i++) {
		if ((session->settings->skipped & switches[i].part) != 0) {
			allowed &= ~switches[i].capabilities;
		} else if ((allowed & switches[i].capabilities) == 0) {
			*left_out |= switches[i].part;
		}
	}
	return allowed;
}

/* Adds the modules for these capabilities: all, or when out of memory none. */
static bool add_upper_modules(struct fast_session *session, unsigned granted)
{
	struct ldb_module *made[FAST_ARRAY_SIZE(upper_modules)] = {0};

	for (size_t i = 0; i < FAST_ARRAY_SIZE(upper_modules); i++) {
		if ((granted & upper_modules[i].capability) == 0) {
			continue;
		}
		made[i] = make(session->stack.gate, session,
			       upper_modules[i].ops);
		if (made[i] == NULL) {
			return false;
		}
	}
	for (size_t i = 0; i < FAST_ARRAY_SIZE(upper_modules); i++) {
		if (made[i] != NULL) {
			insert(above(session, upper_modules[i].above), made[i]);
		}
		if (upper_modules[i].ops == &fast_acl_tap_ops) {
			session->stack.tap = made[i];
		}
	}
	return true;
}

/*
 * samba's root process opens the database once, forks its workers, and searches
 * no more. Its death would stop the DC, so no store is read while the modules
 * of a program's first connection start, which they do under one read lock.
 */
static bool is_first_start(const struct fast_session *session)
{
	static atomic_bool started;

	return !atomic_exchange(&started, true) &&
	       fast_lock_depth(session->lock) == 1;
}

static bool is_all_locked(const struct fast_session *session)
{
	const struct fast_file *file = session->files;

	while (file != NULL && file->read_locks > 0) {
		file = file->next;
	}
	return file == NULL && fast_lock_state(session->lock) == FAST_LOCK_HELD;
}

/*
 * samba_dsdb holds a read lock at this point. It took it through the gate and
 * the lock module at the bottom, and will release it through them at the top.
 */
static void lift(struct fast_session *session,
		 struct ldb_module *over_partition)
{
	struct ldb_module *lock = ldb_module_next(session->stack.gate);

	ldb_module_set_next(ldb_module_next(over_partition),
			    ldb_module_next(lock));
	insert(over_partition, lock);
	insert(*session->stack.head, session->stack.gate);
	insert(*session->stack.head, session->stack.check);
	fast_lock_forget_counts(session->lock);
	if (is_all_locked(session)) {
		fast_lock_recount(session->lock);
	}
	session->stack.is_dc = true;
	session->stack.starting = is_first_start(session);
}

/*
 * Under the lock that is still held, aclread has just read which attributes
 * are secret: from sam.ldb itself, and from dSHeuristics.
 */
static void note_opened_state(struct fast_session *session)
{
	const struct fast_stamp *own = NULL;
	const struct fast_stamp *config = NULL;

	if (session->config_file == NULL ||
	    fast_lock_state(session->lock) != FAST_LOCK_HELD) {
		return;
	}
	own = fast_file_stamp(session->files);
	config = fast_file_stamp(session->config_file);
	if (own != NULL && config != NULL) {
		session->stack.opened_state =
			fast_hash(own, sizeof(*own),
				  fast_hash(config, sizeof(*config), 0));
	}
}

/* It only remembers what Samba's code made, so it goes into any build. */
static void add_schema_text(struct fast_session *session)
{
	struct fast_stock_partition *const *at =
		fast_stock_partitions(session->stack.partition);
	struct ldb_module *module = NULL;

	while (at != NULL && *at != NULL &&
	       strcmp(ldb_module_get_name(ldb_module_next((*at)->above)),
		      "schema_data") != 0) {
		at++;
	}
	if (at != NULL && *at != NULL) {
		module = make(*at, session, &fast_schema_text_ops);
	}
	if (module != NULL) {
		insert((*at)->above, module);
	}
}

/* Decides what the connection may do, and adds the modules that do it. */
static void grant(struct fast_session *session)
{
	struct fast_stack *stack = &session->stack;
	unsigned granted = 0;

	find_sambas_modules(session);
	granted = apply_settings(session, allowed_by_code(session),
				 &stack->out_for_code);
	if (add_upper_modules(session, granted)) {
		stack->capabilities = granted;
	}
	if ((session->settings->skipped & FAST_SCHEMA_TEXT) == 0) {
		add_schema_text(session);
	}
}

static void arrange(struct fast_session *session)
{
	struct fast_stack *stack = &session->stack;
	struct ldb_module *over_partition = above(session, "partition");
	unsigned unused = 0;

	/* A plain file has no access control, and so only one level. */
	if (over_partition == NULL) {
		stack->capabilities = FAST_CAN_MATCH;
		/* The lock must be taken for a module that is above the gate.
		 */
		if (*stack->head == stack->check) {
			stack->capabilities |= apply_settings(
				session, FAST_CAN_DEFER_LOCK, &unused);
		}
		return;
	}
	if (strcmp(ldb_module_get_name(*stack->head), "samba_dsdb") == 0 &&
	    fast_lock_depth(session->lock) <= 1 &&
	    ldb_module_next(ldb_module_next(over_partition)) == stack->check) {
		stack->is_known =
			fast_stack_is_known(*stack->head, stack->check);
		if (stack->is_known) {
			stack->build =
				fast_code_of_build(*stack->head, stack->check);
		}
		lift(session, over_partition);
		note_opened_state(session);
	}
	if (stack->is_known) {
		grant(session);
	} else {
		apply_settings(session, 0, &stack->out_for_stack);
	}
	fast_label_show_level(session);
}

static int on_init(struct ldb_module *module)
{
	int ret = ldb_next_init(module);

	if (ret == LDB_SUCCESS) {
		arrange(ldb_module_get_private(module));
	}
	return ret;
}

void fast_stack_prepare(void)
{
	gate_ops = fast_gate_ops;
	gate_ops.init_context = on_init;
}
