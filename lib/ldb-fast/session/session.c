/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* What must outlast a reboot is an empty file on disk, which takes no block. */
#define SHADOW_MISMATCH "mismatch-in-shadow-mode"

static const char *record_of(enum fast_switch why)
{
	return why == FAST_OFF_CRASHES ? "off-after-crashes"
				       : "off-after-mismatch";
}

static const char *record_path(const struct fast_session *session,
			       const char *name, char path[PATH_MAX])
{
	(void)snprintf(path, PATH_MAX, "%s/%s", session->folder.directory,
		       name);
	return path;
}

static bool has_record(const struct fast_session *session, const char *name)
{
	char path[PATH_MAX];

	return !fast_path_is_gone(record_path(session, name, path));
}

static void add_record(const struct fast_session *session, const char *name)
{
	char path[PATH_MAX];
	struct stat st;
	int fd = -1;

	if (fast_owner_open(record_path(session, name, path), O_RDONLY, 0,
			    &session->owner, &fd, &st) == 0) {
		close(fd);
	}
}

static int remove_record(const struct fast_session *session, const char *name)
{
	char path[PATH_MAX];

	if (!has_record(session, name) ||
	    unlink(record_path(session, name, path)) == 0) {
		return 0;
	}
	return errno;
}

void fast_session_switch_off(struct fast_session *session, enum fast_switch why)
{
	uint64_t on = FAST_SWITCHED_ON;

	if (session->folder.map == NULL ||
	    !atomic_compare_exchange_strong(
		    &session->folder.map->control->switched, &on, why)) {
		return;
	}
	ldb_debug(session->ldb, LDB_DEBUG_FATAL,
		  "ldb-fast: %s: switched off after %s, and stock "
		  "answers; to switch on, run: ldb-fast enable -H %s%s",
		  session->path,
		  why == FAST_OFF_CRASHES
			  ? "repeated crashes"
			  : "an answer that differed from stock's",
		  session->path,
		  fast_session_is_enabled_in_shadow(session) ? " --shadow"
							     : "");
	add_record(session, record_of(why));
}

int fast_session_switch_on(struct fast_session *session)
{
	int ret = remove_record(session, record_of(FAST_OFF_CRASHES));

	if (ret == 0) {
		ret = remove_record(session, record_of(FAST_OFF_MISMATCH));
	}
	if (ret == 0) {
		session->folder.map->control->switched = FAST_SWITCHED_ON;
	}
	return ret;
}

void fast_session_note_mismatch(struct fast_session *session)
{
	fast_count(session, FAST_MISMATCHES, 1);
	if (session->mode == FAST_MODE_SERVE) {
		fast_session_switch_off(session, FAST_OFF_MISMATCH);
	} else if (session->mode == FAST_MODE_SHADOW) {
		add_record(session, SHADOW_MISMATCH);
	}
}

int fast_session_forget_mismatch(const struct fast_session *session)
{
	return remove_record(session, SHADOW_MISMATCH);
}

void fast_session_recall_switch(struct fast_session *session)
{
	struct fast_control *control = session->folder.map->control;

	if (control->recalled) {
		return;
	}
	for (enum fast_switch why = FAST_OFF_CRASHES; why <= FAST_OFF_MISMATCH;
	     why++) {
		if (has_record(session, record_of(why))) {
			control->switched = why;
		}
	}
	if (has_record(session, SHADOW_MISMATCH)) {
		control->counters[FAST_MISMATCHES] = 1;
	}
	control->recalled = true;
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
