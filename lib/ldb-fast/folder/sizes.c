/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/folder/sizes.h"

#include "ldb-fast/shm/room.h"
#include "ldb-fast/shm/tmpfs.h"

#define MEGABYTE (UINT64_C(1) << 20)

/* Added to each size that follows the database, so that a new one can grow. */
#define MARGIN (32 * MEGABYTE)

/* A DC's indexes, and its cached entries, each take up to about this share. */
#define INDEX_SHARE 4
#define CACHE_SHARE 4

/* The counters, and LMDB's lock files. */
#define FIXED_BYTES (4 * MEGABYTE)

/*
 * For one large write, such as the rename of a large group, stock needs up to
 * the size of the database on top of what it has mapped. This is added.
 */
#define STOCK_MARGIN (128 * MEGABYTE)

#define ADVICE_STEP (16 * MEGABYTE)

static uint64_t less(uint64_t bytes, uint64_t taken)
{
	return bytes > taken ? bytes - taken : 0;
}

static uint64_t database_bytes(const struct fast_session *session)
{
	uint64_t bytes = 0;

	for (const struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		if (fast_file_has_store(file) && !file->left_to_stock) {
			bytes += fast_file_size(file);
		}
	}
	return bytes;
}

/* Of the indexes. More infix indexes than usual show in those that are open. */
static uint64_t expected_bytes(const struct fast_session *session)
{
	uint64_t bytes = FIXED_BYTES;

	for (const struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		const struct fast_env *env = file->store.env;

		if (fast_file_has_store(file) && !file->left_to_stock) {
			bytes += FAST_MAX(fast_file_size(file) / INDEX_SHARE,
					  env == NULL ? 0 : fast_env_size(env));
		}
	}
	return bytes;
}

/* The tmpfs as it would be if the folder were empty. */
static struct fast_room room_of(const struct fast_session *session)
{
	struct fast_room room = fast_room_at(session->folder.tmpfs);

	if (session->folder.memory != NULL) {
		room.free += fast_tmpfs_used(session->folder.memory);
	}
	return room;
}

static uint64_t usable(struct fast_room room, enum fast_claim claim)
{
	return less(room.free, claim * fast_room_reserve(room.size));
}

size_t fast_store_map_size(const struct fast_file *file)
{
	const uint64_t size = MARGIN + fast_file_size(file);

	return (size_t)FAST_MIN(size << file->map_doublings,
				file->session->settings->store_limit);
}

struct fast_cache_sizes fast_sizes_for_cache(const struct fast_file *file)
{
	const struct fast_session *session = file->session;
	const uint64_t own = fast_file_size(file);
	const uint64_t all = FAST_MAX(database_bytes(session), own + 1);
	const uint64_t left =
		less(usable(room_of(session), FAST_CLAIM_OPTIONAL),
		     expected_bytes(session));
	const double share =
		file->without_cache ? 0 : (double)own / (double)all;

	return (struct fast_cache_sizes){
		.usual = MARGIN + own / 2,
		.most = (uint64_t)((double)left * share),
	};
}

uint64_t fast_cache_size(const struct fast_file *file)
{
	const struct fast_cache_sizes sizes =
		fast_env_cache_sizes(file->store.env);
	uint64_t size = file->session->settings->cache_size;

	if (size == FAST_CACHE_SIZE_AUTO) {
		size = FAST_MIN(sizes.usual, FAST_MAPPABLE);
	}
	return FAST_MIN(size, sizes.most);
}

uint64_t fast_sizes_address_space(const struct fast_session *session)
{
	uint64_t bytes = STOCK_MARGIN;

	/* Our own command writes nothing to the database. */
	if (session->observer) {
		return 0;
	}
	for (const struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		bytes += file->backend.size_when_opened;
	}
	return bytes;
}

void fast_sizes_note_build(const struct fast_session *session, bool fitted)
{
	if (session->folder.map != NULL) {
		struct fast_control *control = session->folder.map->control;

		control->too_little =
			usable(room_of(session), FAST_CLAIM_NEEDED);
		control->no_room_time = fitted ? 0 : (uint64_t)time(NULL);
	}
}

bool fast_sizes_lack_room(const struct fast_session *session)
{
	const struct fast_control_map *map = session->folder.map;

	return map != NULL && map->control->no_room_time != 0 &&
	       usable(room_of(session), FAST_CLAIM_NEEDED) <
		       map->control->too_little + MEGABYTE;
}

/* Says how to make the tmpfs hold indexes of this size, and the caches. */
static char *how_to_enlarge(TALLOC_CTX *mem_ctx,
			    const struct fast_session *session,
			    uint64_t indexes)
{
	const struct fast_room room = room_of(session);
	const uint64_t all = less(room.size, room.free) + indexes +
			     database_bytes(session) / CACHE_SHARE;
	const uint64_t steps = fast_room_size_for(all) / ADVICE_STEP + 1;
	const uint64_t wanted = steps * ADVICE_STEP / MEGABYTE;

	if (room.is_limited) {
		return talloc_asprintf(mem_ctx,
				       "it may take half of the container's "
				       "memory, so start that with "
				       "--memory=%" PRIu64 "m",
				       wanted * FAST_ROOM_LIMIT_SHARE);
	}
	return talloc_asprintf(mem_ctx,
			       "run: mount -o remount,size=%" PRIu64
			       "M %s, or start the container with "
			       "--shm-size=%" PRIu64 "m",
			       wanted, session->folder.tmpfs, wanted);
}

char *fast_sizes_advice(TALLOC_CTX *mem_ctx, const struct fast_session *session)
{
	const struct fast_room room = room_of(session);
	const uint64_t too_little = usable(room, FAST_CLAIM_NEEDED);
	const uint64_t expected = expected_bytes(session);
	/* They have not fitted in what there is, whatever was expected. */
	const uint64_t indexes =
		expected > too_little ? expected : 2 * too_little;
	const char *how = how_to_enlarge(mem_ctx, session, indexes);

	if (how == NULL) {
		return NULL;
	}
	return talloc_asprintf(
		mem_ctx,
		"%s: has no room for the indexes, which need about %" PRIu64
		" MB (it holds %" PRIu64 " MB, and other files take %" PRIu64
		"); %s",
		session->folder.tmpfs, indexes / MEGABYTE, room.size / MEGABYTE,
		less(room.size, room.free) / MEGABYTE, how);
}

/* Whether a cache of this size holds the file, or all that smb.conf allows. */
static bool is_enough(const struct fast_file *file, uint64_t size)
{
	return size >= FAST_MIN(fast_file_size(file) / CACHE_SHARE,
				file->session->settings->cache_size);
}

char *fast_sizes_cache_advice(TALLOC_CTX *mem_ctx, const struct fast_file *file)
{
	const struct fast_session *session = file->session;
	const char *how = NULL;

	if (file->store.env == NULL ||
	    (session->settings->skipped & FAST_ENTRY_CACHE) != 0 ||
	    is_enough(file, fast_cache_size(file))) {
		return NULL;
	}
	if (is_enough(file, fast_sizes_for_cache(file).most)) {
		return talloc_asprintf(mem_ctx,
				       "the entry cache is smaller than it "
				       "could be; run: ldb-fast reindex -H %s",
				       session->path);
	}
	how = how_to_enlarge(mem_ctx, session, expected_bytes(session));
	if (how == NULL) {
		return NULL;
	}
	return talloc_asprintf(mem_ctx,
			       "%s: has too little room to cache every entry, "
			       "which slows large searches; %s, and then run: "
			       "ldb-fast reindex -H %s",
			       session->folder.tmpfs, how, session->path);
}
