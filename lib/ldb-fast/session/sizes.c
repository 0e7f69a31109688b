/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/sizes.h"

#include "ldb-fast/shm/room.h"
#include "ldb-fast/shm/tmpfs.h"

#define MEGABYTE (UINT64_C(1) << 20)

/* Added to each size that follows the database, so that a new one can grow. */
#define MARGIN (32 * MEGABYTE)

/* A DC's indexes take about this share of its database files. */
#define INDEX_SHARE 3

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

static uint64_t expected_bytes(const struct fast_session *session)
{
	return FIXED_BYTES + database_bytes(session) / INDEX_SHARE;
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

char *fast_sizes_advice(TALLOC_CTX *mem_ctx, const struct fast_session *session)
{
	const struct fast_room room = room_of(session);
	const uint64_t others = less(room.size, room.free);
	/* They have not fitted in what there is, whatever was expected. */
	const uint64_t ours = FAST_MAX(expected_bytes(session),
				       2 * usable(room, FAST_CLAIM_NEEDED));
	const uint64_t steps = fast_room_size_for(others + ours) / ADVICE_STEP;
	const uint64_t wanted = (steps + 1) * ADVICE_STEP / MEGABYTE;

	return talloc_asprintf(
		mem_ctx,
		"%s: has no room for the indexes, which need about %" PRIu64
		" MB (it holds %" PRIu64 " MB, and other files take %" PRIu64
		"); run: mount -o remount,size=%" PRIu64 "M %s, or start the "
		"container with --shm-size=%" PRIu64 "m",
		session->folder.tmpfs, ours / MEGABYTE, room.size / MEGABYTE,
		others / MEGABYTE, wanted, session->folder.tmpfs, wanted);
}
