/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/session.h"

#include <sys/stat.h>

#include "ldb-fast/samba/attributes.h"
#include "ldb-fast/samba/loadparm.h"

#define OPAQUE "ldb_fast"

struct fast_session *fast_session_of(struct ldb_context *ldb)
{
	return ldb_get_opaque(ldb, OPAQUE);
}

bool fast_session_register(struct ldb_context *ldb,
			   struct fast_session *session)
{
	return ldb_set_opaque(ldb, OPAQUE, session) == LDB_SUCCESS;
}

static bool is_listed(const char *list, const char *name)
{
	for (struct ldb_val word = fast_next_word(&list); word.length > 0;
	     word = fast_next_word(&list)) {
		if (fast_same(word, fast_text(name))) {
			return true;
		}
	}
	return false;
}

bool fast_session_accepts(const struct fast_session *session,
			  const struct fast_code *code)
{
	const char *setting = session->settings->accepted_code;

	return fast_code_reviewed(code) != NULL ||
	       is_listed(session->folder.accepted, code->name) ||
	       is_listed(setting, code->name) || is_listed(setting, "any");
}

bool fast_session_accepts_build(const struct fast_session *session)
{
	return !is_listed(session->settings->accepted_code, "none") &&
	       fast_session_accepts(session, &session->stack.build);
}

bool fast_session_is_enabled_in_shadow(const struct fast_session *session)
{
	const struct fast_control_map *map = session->folder.map;
	const uint64_t rollout = map == NULL ? 0 : map->control->rollout;

	return rollout == FAST_ROLLOUT_SHADOW ||
	       (rollout != FAST_ROLLOUT_SERVE && session->folder.shadow);
}

void fast_session_follow_enable(struct fast_session *session)
{
	if (!session->mode_is_fixed) {
		session->mode = fast_session_is_enabled_in_shadow(session)
					? FAST_MODE_SHADOW
					: FAST_MODE_SERVE;
	}
}

void fast_session_switch_off(struct fast_session *session, enum fast_switch why)
{
	uint64_t on = FAST_SWITCHED_ON;

	if (session->folder.map != NULL &&
	    atomic_compare_exchange_strong(
		    &session->folder.map->control->switched, &on, why) &&
	    why != FAST_OFF_DISABLED) {
		ldb_debug(session->ldb, LDB_DEBUG_FATAL,
			  "ldb-fast: %s: switched off after %s, and stock "
			  "answers; to switch on, run: ldb-fast enable -H %s%s",
			  session->path,
			  why == FAST_OFF_CRASHES
				  ? "repeated crashes"
				  : "an answer that differed from stock's",
			  session->path,
			  fast_session_is_enabled_in_shadow(session)
				  ? " --shadow"
				  : "");
	}
}

bool fast_session_has_own_settings(const struct fast_session *session)
{
	const char *cache = fast_stock_cache_directory(session->ldb);
	char *ours =
		talloc_asprintf(NULL, "%s/../..", session->folder.directory);
	struct stat a;
	struct stat b;
	bool same = cache != NULL && ours != NULL && stat(cache, &a) == 0 &&
		    stat(ours, &b) == 0 && a.st_dev == b.st_dev &&
		    a.st_ino == b.st_ino;

	talloc_free(ours);
	return same;
}

uint64_t fast_session_index_choices(const struct fast_session *session)
{
	return fast_settings_fingerprint(session->settings) +
	       fast_new_secrets_hash(session->ldb);
}
