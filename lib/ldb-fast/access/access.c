/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/access.h"

#include "ldb-fast/access/probe.h"
#include "ldb-fast/session/request.h"
#include "ldb-fast/snapshot/snapshot.h"
#include "ldb-fast/samba/token.h"
#include "ldb-fast/value/dn.h"

#define CLASS_NAME_MAX 256

enum self {
	HAS_NO_SID,
	IS_IN_TOKEN,
	IS_NOT_IN_TOKEN
};

struct profile_key {
	uint64_t epoch;
	uint64_t descriptor_hash;
	uint32_t descriptor;
	uint32_t self;
	uint8_t class_name[CLASS_NAME_MAX];
};

struct visibility_key {
	uint64_t config_state;
	const struct fast_profile *parent;
	const struct fast_profile *own;
};

/* aclread takes a failed search for dSHeuristics to mean that none are set. */
bool fast_access_is_sound(const struct fast_access *access)
{
	return !access->failed && fast_lock_is_valid(access->session->lock) &&
	       !fast_has_given_up(access->session);
}

static struct fast_probe *probe_of(struct fast_access *access)
{
	if (access->probe == NULL && !access->failed) {
		access->probe = fast_probe_new(access, access->session,
					       access->req, access->sd_flags);
		access->failed = access->probe == NULL;
	}
	access->probes++;
	fast_count(access->session, FAST_ACL_PROBES, 1);
	return access->failed ? NULL : access->probe;
}

static int destroy(struct fast_access *access)
{
	fast_table_free(&access->parents);
	return 0;
}

static bool start(struct fast_access *access, struct fast_caller *caller)
{
	struct fast_session *session = access->session;
	const struct fast_stamp *stamp = NULL;

	if (caller->restriction == FAST_RESTRICTION_UNKNOWN) {
		if (probe_of(access) == NULL) {
			return false;
		}
		caller->restriction = fast_probe_is_restricted(access->probe)
					      ? FAST_RESTRICTED
					      : FAST_UNRESTRICTED;
	}
	access->restricted = caller->restriction == FAST_RESTRICTED;
	if (!access->restricted) {
		return true;
	}
	stamp = session->config_file == NULL
			? NULL
			: fast_file_stamp(session->config_file);
	if (stamp == NULL) {
		return false;
	}
	if (fast_keyed_by(FAST_INPUT_STATE)) {
		access->config_state = fast_hash(stamp, sizeof(*stamp), 0);
	}
	access->verdicts = fast_caller_verdicts(access, session);
	return access->verdicts != NULL;
}

struct fast_access *fast_access_new(TALLOC_CTX *mem_ctx,
				    struct fast_session *session,
				    struct ldb_request *req,
				    struct ldb_control *sd_flags)
{
	struct fast_caller *caller = fast_can(session, FAST_CAN_PROBE_ACLREAD)
					     ? fast_caller_of(session)
					     : NULL;
	struct fast_access *access =
		caller == NULL ? NULL : talloc(mem_ctx, struct fast_access);

	if (access == NULL) {
		return NULL;
	}
	*access = (struct fast_access){
		.session = session, .req = req, .sd_flags = sd_flags};
	talloc_set_destructor(access, destroy);
	if (!start(access, caller)) {
		TALLOC_FREE(access);
	}
	return access;
}

void fast_question_add(struct fast_access *access,
		       struct fast_question *question, const char *name)
{
	uint32_t flags = 0;

	if (access->sd_flags != NULL && fast_keyed_by(FAST_INPUT_SD_FLAGS) &&
	    strcasecmp(name, "nTSecurityDescriptor") == 0) {
		const struct ldb_sd_flags_control *asked =
			access->sd_flags->data;

		flags = asked->secinfo_flags;
	}
	question->numbers[question->count] =
		(uint16_t)fast_verdicts_number(access->verdicts, name, flags);
	question->names[question->count++] = name;
}

bool fast_access_is_self(const struct fast_access *access,
			 const struct fast_row *row)
{
	return (row->flags & FAST_ROW_HAS_SID) != 0 &&
	       fast_table_find(&access->verdicts->sids, row->sid.data,
			       row->sid.length) != NULL;
}

/* Returns its length, or 0 if no key can name the row. */
static size_t make_key(struct profile_key *key, const struct fast_row *row,
		       bool is_self)
{
	struct ldb_val class_name = fast_keyed_by(FAST_INPUT_CLASS)
					    ? row->class_name
					    : fast_text("");

	if (row->descriptor == 0 || class_name.length > CLASS_NAME_MAX) {
		return 0;
	}
	key->epoch = row->snapshot->meta.epoch;
	key->descriptor_hash = 0;
	key->descriptor = 0;
	if (fast_keyed_by(FAST_INPUT_DESCRIPTOR)) {
		key->descriptor_hash = row->descriptor_hash;
		key->descriptor = row->descriptor;
	}
	key->self = HAS_NO_SID;
	if ((row->flags & FAST_ROW_HAS_SID) != 0 &&
	    fast_keyed_by(FAST_INPUT_SELF)) {
		key->self = is_self ? IS_IN_TOKEN : IS_NOT_IN_TOKEN;
	}
	fast_put(key->class_name, class_name.data, class_name.length);
	return offsetof(struct profile_key, class_name) + class_name.length;
}

struct fast_profile *fast_access_profile(struct fast_access *access,
					 const struct fast_row *row)
{
	struct fast_table *profiles = &access->verdicts->profiles;
	struct fast_profile *profile = NULL;
	struct profile_key key;
	size_t len = make_key(&key, row, fast_access_is_self(access, row));

	/* aclread fails on a SID that it can't parse. */
	if (len > 0 && ((row->flags & FAST_ROW_HAS_SID) == 0 ||
			fast_is_whole_sid(row->sid))) {
		profile = fast_table_find(profiles, &key, len);
		if (profile == NULL) {
			profile = fast_table_add(profiles, &key, len,
						 sizeof(*profile));
		}
	}
	access->failed |= profile == NULL;
	return profile;
}

enum fast_verdict fast_access_recall(const struct fast_access *access,
				     const struct fast_row *like,
				     unsigned number)
{
	struct profile_key key;
	const size_t len = make_key(&key, like, false);
	const struct fast_profile *profile =
		len == 0 ? NULL
			 : fast_table_find(&access->verdicts->profiles, &key,
					   len);

	return profile == NULL ? FAST_NO_VERDICT
			       : fast_profile_recall(profile, number);
}

/* Asks aclread about the attributes in the mask, in one probe. */
static uint64_t judge(struct fast_access *access, struct fast_profile *profile,
		      const struct fast_row *row,
		      const struct fast_question *question, uint64_t asked)
{
	uint64_t unreadable = asked;

	if (probe_of(access) == NULL ||
	    !fast_probe_attributes(access->probe, row, question->names, asked,
				   &unreadable)) {
		access->failed = true;
		return asked;
	}
	for (; asked != 0 && fast_access_is_sound(access); asked &= asked - 1) {
		const int i = __builtin_ctzll(asked);

		fast_profile_remember(profile, question->numbers[i],
				      (unreadable >> i & 1) == 0);
	}
	return unreadable;
}

uint64_t fast_access_unreadable(struct fast_access *access,
				struct fast_profile *profile,
				const struct fast_row *row,
				const struct fast_question *question)
{
	uint64_t unreadable = 0;
	uint64_t unjudged = 0;

	if (access->failed) {
		return UINT64_MAX;
	}
	for (unsigned i = 0; i < question->count; i++) {
		enum fast_verdict verdict =
			fast_profile_recall(profile, question->numbers[i]);

		unjudged |= (uint64_t)(verdict == FAST_NO_VERDICT) << i;
		unreadable |= (uint64_t)(verdict == FAST_UNREADABLE) << i;
	}
	if (unjudged != 0) {
		unreadable |= judge(access, profile, row, question, unjudged);
	}
	return unreadable;
}

static struct fast_profile *parent_of(struct fast_access *access,
				      const struct fast_row *row)
{
	const struct ldb_val fold = fast_dn_parent(row->fold);
	struct fast_profile **known = NULL;
	struct fast_profile *profile = NULL;
	struct fast_row parent;

	if ((row->flags & FAST_ROW_NC_HEAD) != 0 ||
	    !fast_keyed_by(FAST_INPUT_PARENT)) {
		return &access->verdicts->heads;
	}
	known = fast_table_find(&access->parents, fold.data, fold.length);
	if (known != NULL) {
		return *known;
	}
	if (!fast_snapshot_find(row->snapshot, fold, &parent)) {
		access->failed = true;
		return NULL;
	}
	profile = fast_access_profile(access, &parent);
	known = fast_table_add(&access->parents, fold.data, fold.length,
			       sizeof(struct fast_profile *));
	if (known != NULL) {
		*known = profile;
	}
	return profile;
}

/* Also learns whether the verdict holds for all the parent's children. */
static bool probe_visible(struct fast_access *access,
			  struct fast_profile *parent,
			  const struct fast_row *row, bool *varies)
{
	bool visible = false;

	if (probe_of(access) == NULL ||
	    !fast_probe_visible(access->probe, row, &visible, varies)) {
		access->failed = true;
		return false;
	}
	if (fast_access_is_sound(access)) {
		parent->children_state = access->config_state;
		parent->children = visible ? FAST_VISIBLE : FAST_INVISIBLE;
		if (*varies) {
			parent->children = FAST_VISIBILITY_VARIES;
		}
	}
	return visible;
}

static enum fast_visibility children_of(struct fast_access *access,
					struct fast_profile *parent,
					const struct fast_row *child)
{
	bool visible = false;
	bool varies = false;

	if (access->failed) {
		return FAST_INVISIBLE;
	}
	if (parent->children != FAST_VISIBILITY_UNKNOWN &&
	    parent->children_state == access->config_state) {
		return parent->children;
	}
	visible = probe_visible(access, parent, child, &varies);
	if (varies) {
		return FAST_VISIBILITY_VARIES;
	}
	return visible ? FAST_VISIBLE : FAST_INVISIBLE;
}

enum fast_visibility fast_access_siblings(struct fast_access *access,
					  const struct fast_row *row)
{
	return children_of(access, parent_of(access, row), row);
}

bool fast_access_visible(struct fast_access *access, const struct fast_row *row)
{
	struct fast_table *table = &access->verdicts->visibility;
	struct fast_profile *parent = parent_of(access, row);
	enum fast_visibility siblings = children_of(access, parent, row);
	struct visibility_key key = {access->config_state, parent, NULL};
	bool visible = false;
	bool varies = false;
	bool *known = NULL;

	if (siblings != FAST_VISIBILITY_VARIES) {
		return siblings == FAST_VISIBLE;
	}
	key.own = fast_access_profile(access, row);
	known = fast_table_find(table, &key, sizeof(key));
	if (known != NULL) {
		return *known && !access->failed;
	}
	visible = probe_visible(access, parent, row, &varies);
	if (fast_access_is_sound(access)) {
		known = fast_table_add(table, &key, sizeof(key), sizeof(bool));
	}
	if (known != NULL) {
		*known = visible;
	}
	return visible;
}

uint64_t fast_access_hidden(struct fast_access *access,
			    const struct fast_row *row,
			    const struct fast_question *question)
{
	if (!fast_access_visible(access, row)) {
		return UINT64_MAX;
	}
	return fast_access_unreadable(access, fast_access_profile(access, row),
				      row, question);
}
