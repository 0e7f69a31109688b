/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/attach/stack.h"

#include "ldb-fast/samba/stack.h"
#include "ldb-fast/session/connect.h"
#include "modules/modules.h"

#define NEED_KNOWN_STACK                                                  \
	(FAST_PAGED | FAST_ACL_MEMO | FAST_OPERATIONAL | FAST_LAZY_LOCK | \
	 FAST_DIRECT | FAST_SORTED)

/* The gate's operations, with one that arranges the stack once Samba's is up.
 */
static struct ldb_module_ops gate_ops;

struct layer {
	const struct ldb_module_ops *ops;
	unsigned part; /* the setting that leaves it out, or 0 */
	const struct ldb_module_ops *instead; /* or NULL */
};

/* The first two are for the whole context, and go on its first file alone. */
#define CONTEXT_LAYERS 2

static const struct layer layers[] = {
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
	struct ldb_module *module = fast_boundary_module(
		mem_ctx, session->ldb, ops, &session->folder.watch);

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
		session->stack.gate = made[0];
		session->lock = fast_lock_new(session, made[1]);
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

static bool is_accepted(const struct fast_session *session,
			struct ldb_module *samba)
{
	struct fast_code code;

	return fast_code_of(samba, &code) &&
	       fast_session_accepts(session, &code);
}

/*
 * Puts a bypass above Samba's module, unless the settings skip it. Returns
 * Samba's module, or NULL, with nothing added, if its code is not accepted.
 */
static struct ldb_module *add_above(struct fast_session *session,
				    const char *name,
				    const struct ldb_module_ops *ops,
				    unsigned part)
{
	struct ldb_module *upper = above(session, name);
	struct ldb_module *samba = ldb_module_next(upper);
	unsigned wanted = part & ~session->settings->skipped;
	struct ldb_module *module = NULL;

	if (!is_accepted(session, samba)) {
		session->stack.out_for_code |= wanted;
		return NULL;
	}
	if (wanted != 0) {
		module = make(session->stack.gate, session, ops);
	}
	if (module != NULL) {
		insert(upper, module);
	}
	return samba;
}

static struct ldb_module *named(const struct fast_session *session,
				const char *name)
{
	return ldb_module_next(above(session, name));
}

static void add_direct_path(struct fast_session *session)
{
	struct fast_stack *stack = &session->stack;
	struct ldb_module *rootdse = named(session, "rootdse");
	struct ldb_module *direct =
		make(stack->gate, session, &fast_direct_ops);
	struct ldb_module *route = make(stack->gate, session, &fast_route_ops);

	if (direct != NULL && route != NULL) {
		stack->rootdse = rootdse;
		stack->extended_dn_in = named(session, "extended_dn_in");
		stack->encrypted_secrets = named(session, "encrypted_secrets");
		stack->extended_dn_out = named(session, "extended_dn_out_ldb");
		stack->partition = named(session, "partition");
		insert(rootdse, direct);
		insert(above(session, "extended_dn_out_ldb"), route);
	}
}

static void add_sorted(struct fast_session *session)
{
	struct ldb_module *sorted =
		make(session->stack.gate, session, &fast_sorted_ops);

	if (sorted != NULL) {
		insert(above(session, "server_sort"), sorted);
		session->stack.vlv = named(session, "vlv");
	}
}

static void add_upper_modules(struct fast_session *session)
{
	/* Both rest on the code of all that lies below rootdse. */
	const unsigned wanted =
		(FAST_DIRECT | FAST_SORTED) & ~session->settings->skipped;
	struct fast_stack *stack = &session->stack;

	add_above(session, "dsdb_paged_results", &fast_paged_ops, FAST_PAGED);
	stack->has_paged = above(session, fast_paged_ops.name) != NULL;
	stack->operational = add_above(session, "operational",
				       &fast_operational_ops, FAST_OPERATIONAL);
	stack->aclread = add_above(session, "aclread", &fast_acl_memo_ops,
				   FAST_ACL_MEMO);
	if (stack->aclread != NULL) {
		stack->tap =
			make(session->stack.gate, session, &fast_acl_tap_ops);
	}
	if (stack->tap != NULL) {
		insert(stack->aclread, stack->tap);
	}
	if (stack->tap == NULL ||
	    !is_accepted(session, named(session, "rootdse"))) {
		stack->out_for_code |= wanted;
		return;
	}
	if ((wanted & FAST_DIRECT) != 0) {
		add_direct_path(session);
	}
	if ((wanted & FAST_SORTED) != 0) {
		add_sorted(session);
	}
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

static void arrange(struct fast_session *session)
{
	struct ldb_module *over_partition = above(session, "partition");
	bool known = *session->stack.head == session->stack.gate;

	if (strcmp(ldb_module_get_name(*session->stack.head), "samba_dsdb") ==
		    0 &&
	    over_partition != NULL && fast_lock_depth(session->lock) <= 1 &&
	    ldb_module_next(ldb_module_next(over_partition)) ==
		    session->stack.gate) {
		known = fast_stack_is_known(*session->stack.head,
					    session->stack.gate);
		lift(session, over_partition);
		note_opened_state(session);
		if (known) {
			add_upper_modules(session);
		}
	}
	if (!known && over_partition != NULL) {
		session->stack.out_for_stack =
			NEED_KNOWN_STACK & ~session->settings->skipped;
	}
	session->stack.may_defer =
		known && (session->settings->skipped & FAST_LAZY_LOCK) == 0;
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
