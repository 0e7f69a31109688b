/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/access.h"

#include "ldb-fast/access/memo.h"
#include "ldb-fast/access/probe.h"
#include "ldb-fast/store/dn.h"

/* Verdicts with longer keys are asked for each time. */
#define KEY_MAX 1024
#define SID_HEAD 8

/* In the visibility table, beside FAST_NO and FAST_YES. */
#define BY_PROFILE 2
/* Profile numbers start above these, which name a parent's children. */
enum {
	CHILDREN,
	PARTITION_HEADS,
	FIRST_PROFILE
};

struct key {
	struct ldb_val val; /* empty if it is too long */
	uint8_t bytes[KEY_MAX];
};

static void make_key(struct key *key, const void *head, size_t len,
		     struct ldb_val text)
{
	key->val = fast_val(key->bytes, 0);
	if (text.length <= KEY_MAX - len) {
		fast_put(fast_put(key->bytes, head, len), text.data,
			 text.length);
		key->val.length = len + text.length;
	}
}

static const uint64_t *recall(const struct fast_table *table,
			      const struct key *key)
{
	return key->val.length == 0
		       ? NULL
		       : fast_table_find(table, key->bytes, key->val.length);
}

static void remember(const struct fast_access *access, struct fast_table *table,
		     const struct key *key, uint64_t value)
{
	/* An open iterator's probe keeps the schema that it began with. */
	if (key->val.length > 0 && !access->failed &&
	    access->generation == access->ctx->memo->generation &&
	    !access->ctx->lock.spoiled) {
		fast_memo_put(table, key->val, value);
	}
}

static struct fast_probe *probe_of(struct fast_access *access)
{
	if (access->probe == NULL && !access->failed) {
		access->probe = fast_probe_new(access, access->ctx, access->req,
					       access->sd_flags);
		access->failed = access->probe == NULL;
	}
	fast_count(access->ctx, FAST_ACL_PROBES, 1);
	return access->failed ? NULL : access->probe;
}

struct fast_access *fast_access_new(TALLOC_CTX *mem_ctx,
				    struct fast_context *ctx,
				    struct ldb_request *req,
				    struct ldb_control *sd_flags)
{
	struct fast_memo *memo =
		ctx->stack.tap == NULL ? NULL : fast_memo_begin(ctx);
	struct fast_access *access =
		memo == NULL ? NULL : talloc(mem_ctx, struct fast_access);

	if (access == NULL) {
		return NULL;
	}
	*access = (struct fast_access){
		.ctx = ctx,
		.req = req,
		.sd_flags = sd_flags,
		.generation = memo->generation,
	};
	if (!memo->asked) {
		if (probe_of(access) == NULL) {
			talloc_free(access);
			return NULL;
		}
		memo->restricted = fast_probe_is_restricted(access->probe);
		memo->asked = true;
	}
	access->restricted = memo->restricted;
	return access;
}

static uint32_t self_of(struct fast_access *access, const struct fast_row *row)
{
	struct ldb_val sid = row->sid;

	if ((row->flags & FAST_ROW_HAS_SID) == 0) {
		return 0;
	}
	if (sid.length < SID_HEAD || sid.length > FAST_SID_MAX ||
	    sid.length != SID_HEAD + (size_t)sid.data[1] * 4) {
		access->failed = true;
	}
	return fast_table_find(&access->ctx->memo->sids, sid.data,
			       sid.length) != NULL
		       ? 1
		       : 2;
}

uint64_t fast_access_profile(struct fast_access *access,
			     const struct fast_row *row)
{
	struct fast_memo *memo = access->ctx->memo;
	uint64_t inputs[4] = {row->db->store.epoch};
	const uint64_t *known = NULL;
	uint64_t profile = 0;
	struct key key;

	access->failed |= row->descriptor == 0;
	if (fast_memo_minds(FAST_INPUT_DESCRIPTOR)) {
		inputs[1] = row->descriptor;
	}
	if (fast_memo_minds(FAST_INPUT_SELF)) {
		inputs[2] = self_of(access, row);
	}
	if (fast_memo_minds(FAST_INPUT_SD_FLAGS) && access->sd_flags != NULL) {
		const struct ldb_sd_flags_control *asked =
			access->sd_flags->data;

		inputs[3] = asked->secinfo_flags;
	}
	make_key(&key, inputs, sizeof(inputs),
		 fast_memo_minds(FAST_INPUT_CLASS) ? row->class_name
						   : fast_text(""));
	known = recall(&memo->profiles, &key);
	if (known != NULL) {
		return *known;
	}
	profile = FIRST_PROFILE + memo->last_profile++;
	remember(access, &memo->profiles, &key, profile);
	return profile;
}

static bool accept(struct fast_access *access, enum fast_answer answer)
{
	access->failed |= answer == FAST_FAILED;
	return answer == FAST_YES;
}

bool fast_access_readable(struct fast_access *access, uint64_t profile,
			  const struct fast_row *row, const char *attribute)
{
	struct fast_table *table = &access->ctx->memo->attributes;
	const uint64_t *known = NULL;
	bool readable = false;
	struct key key;

	make_key(&key, &profile, sizeof(profile),
		 fast_text(fast_memo_minds(FAST_INPUT_ATTRIBUTE) ? attribute
								 : ""));
	known = recall(table, &key);
	if (known != NULL || probe_of(access) == NULL) {
		return !access->failed && known != NULL && *known == FAST_YES;
	}
	readable = accept(access,
			  fast_probe_readable(access->probe, row, attribute));
	remember(access, table, &key, readable);
	return readable;
}

bool fast_access_visible(struct fast_access *access, uint64_t profile,
			 const struct fast_row *row)
{
	struct fast_table *table = &access->ctx->memo->visibility;
	const uint64_t group = (row->flags & FAST_ROW_NC_HEAD) != 0
				       ? PARTITION_HEADS
				       : CHILDREN;
	struct ldb_val parent = fast_memo_minds(FAST_INPUT_PARENT)
					? fast_dn_parent(row->fold)
					: fast_text("");
	const uint64_t *known = NULL;
	bool visible = false;
	bool own = false;
	struct key shared;
	struct key alone;

	make_key(&shared, &group, sizeof(group), parent);
	known = recall(table, &shared);
	if (known == NULL || *known == BY_PROFILE) {
		make_key(&alone, &profile, sizeof(profile), parent);
		known = known == NULL ? NULL : recall(table, &alone);
	}
	if (known != NULL || probe_of(access) == NULL) {
		return !access->failed && known != NULL && *known == FAST_YES;
	}
	visible = accept(access, fast_probe_visible(access->probe, row, &own));
	remember(access, table, &shared, own ? BY_PROFILE : visible);
	if (own) {
		remember(access, table, &alone, visible);
	}
	return visible;
}
