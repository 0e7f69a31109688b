/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Builds the chain of modules, and splices the upper ones into Samba's. */
#include "modules/modules.h"

#include "ldb-fast/samba/stack.h"

#define NEED_KNOWN_STACK \
	(FAST_PAGED | FAST_ACL_MEMO | FAST_OPERATIONAL | FAST_LAZY_LOCK)

struct layer {
	const struct ldb_module_ops *ops;
	unsigned part; /* the setting that leaves it out, or 0 */
	bool whole_context;
};

static const struct layer layers[] = {
	{&fast_gate_ops, 0, true},
	{&fast_lazy_lock_ops, 0, true},
	{&fast_attr_prune_ops, FAST_ATTR_PRUNE, false},
	{&fast_scope_filter_ops, FAST_SCOPE_FILTER, false},
	{&fast_entry_cache_ops, 0, false},
	{&fast_index_sync_ops, 0, false},
};

static struct ldb_module *make(TALLOC_CTX *mem_ctx, struct fast_context *ctx,
			       const struct ldb_module_ops *ops)
{
	struct ldb_module *module =
		fast_boundary_module(mem_ctx, ctx->ldb, ops, &ctx->watch);

	if (module != NULL) {
		ldb_module_set_private(module, ctx);
	}
	return module;
}

struct ldb_module *fast_stack_backend(struct fast_context *ctx,
				      struct ldb_module *stock,
				      const char *path, bool is_tdb)
{
	struct ldb_module *made[FAST_ARRAY_SIZE(layers) + 1] = {0};
	bool first = ctx->dbs == NULL;
	struct fast_db *db = NULL;
	size_t count = 0;

	/* The partition module keeps only the head, so it owns the rest. */
	for (size_t i = 0; i < FAST_ARRAY_SIZE(layers); i++) {
		if ((layers[i].whole_context && !first) ||
		    (layers[i].part & ctx->settings->skipped) != 0) {
			continue;
		}
		made[count] = make(count == 0 ? (void *)ctx->ldb : made[0], ctx,
				   layers[i].ops);
		if (made[count++] == NULL) {
			talloc_free(made[0]);
			return NULL;
		}
	}
	db = fast_db_new(made[0], ctx, stock, first ? ctx->path : path, is_tdb);
	if (db == NULL) {
		talloc_free(made[0]);
		return NULL;
	}
	made[count] = talloc_steal(made[0], stock);
	for (size_t i = 0; i < count; i++) {
		ldb_module_set_next(made[i], made[i + 1]);
		if (!first || i > 1) {
			ldb_module_set_private(made[i], db);
		}
	}
	if (first) {
		ctx->gate = made[0];
		ctx->lock.module = made[1];
	}
	return made[0];
}

/* The module just above the named one, or NULL. */
static struct ldb_module *above(const struct fast_context *ctx,
				const char *name)
{
	struct ldb_module *at = *ctx->head;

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

/*
 * Puts a bypass above Samba's module, unless the settings skip it. Returns
 * Samba's module, or NULL, with nothing added, if its code is not accepted.
 */
static struct ldb_module *add_above(struct fast_context *ctx, const char *name,
				    const struct ldb_module_ops *ops,
				    unsigned part)
{
	struct ldb_module *upper = above(ctx, name);
	struct ldb_module *samba = ldb_module_next(upper);
	unsigned wanted = part & ~ctx->settings->skipped;
	struct ldb_module *module = NULL;
	struct fast_code code;

	if (!fast_code_of(samba, &code) || !fast_context_accepts(ctx, &code)) {
		ctx->stack.out_for_code |= wanted;
		return NULL;
	}
	if (wanted != 0) {
		module = make(ctx->gate, ctx, ops);
	}
	if (module != NULL) {
		insert(upper, module);
	}
	return samba;
}

static void add_upper_modules(struct fast_context *ctx)
{
	struct fast_stack *stack = &ctx->stack;

	add_above(ctx, "dsdb_paged_results", &fast_paged_ops, FAST_PAGED);
	stack->operational = add_above(ctx, "operational",
				       &fast_operational_ops, FAST_OPERATIONAL);
	stack->aclread =
		add_above(ctx, "aclread", &fast_acl_memo_ops, FAST_ACL_MEMO);
	if (stack->aclread != NULL) {
		stack->tap = make(ctx->gate, ctx, &fast_acl_tap_ops);
	}
	if (stack->tap != NULL) {
		insert(stack->aclread, stack->tap);
	}
}

/*
 * samba's root process opens the database once, forks its workers, and searches
 * no more. Its death would stop the DC, so no store is read while the modules
 * of a program's first connection start, which they do under one read lock.
 */
static bool is_first_start(const struct fast_context *ctx)
{
	static atomic_bool started;

	return !atomic_exchange(&started, true) && ctx->lock.depth == 1;
}

/*
 * samba_dsdb holds a read lock at this point. It took it through the gate and
 * the lock module at the bottom, and will release it through them at the top.
 */
static void lift(struct fast_context *ctx, struct ldb_module *over_partition)
{
	struct ldb_module *lock = ctx->lock.module;

	ldb_module_set_next(ldb_module_next(over_partition),
			    ldb_module_next(lock));
	insert(over_partition, lock);
	insert(*ctx->head, ctx->gate);
	for (struct fast_db *db = ctx->dbs; db != NULL; db = db->next) {
		db->locked_count = -1;
	}
	ctx->is_dc = true;
	ctx->starting = is_first_start(ctx);
}

/*
 * Under the lock that is still held, aclread has just read which attributes
 * are secret: from sam.ldb itself, and from dSHeuristics.
 */
static void note_opened_state(struct fast_context *ctx)
{
	const struct fast_stamp *own = NULL;
	const struct fast_stamp *config = NULL;

	if (ctx->config_db == NULL || !ctx->lock.held || ctx->lock.hollow) {
		return;
	}
	own = fast_db_stamp(ctx->dbs);
	config = fast_db_stamp(ctx->config_db);
	if (own != NULL && config != NULL) {
		ctx->opened_state =
			fast_hash(own, sizeof(*own),
				  fast_hash(config, sizeof(*config), 0));
	}
}

void fast_stack_arrange(struct fast_context *ctx)
{
	struct ldb_module *over_partition = above(ctx, "partition");
	bool known = *ctx->head == ctx->gate;

	if (strcmp(ldb_module_get_name(*ctx->head), "samba_dsdb") == 0 &&
	    over_partition != NULL && ctx->lock.depth <= 1 &&
	    ldb_module_next(ldb_module_next(over_partition)) == ctx->gate) {
		known = fast_stack_is_known(*ctx->head, ctx->gate);
		lift(ctx, over_partition);
		note_opened_state(ctx);
		if (known) {
			add_upper_modules(ctx);
		}
	}
	if (!known && over_partition != NULL) {
		ctx->stack.out_for_stack =
			NEED_KNOWN_STACK & ~ctx->settings->skipped;
	}
	ctx->lock.deferrable =
		known && (ctx->settings->skipped & FAST_LAZY_LOCK) == 0;
}
