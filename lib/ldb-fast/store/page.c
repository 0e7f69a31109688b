/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/page.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define MAGIC 0xBEEFC0DEU
#define MAX_PAGE_SIZE 32768
#define MAX_DEPTH 32
#define MAX_REACH 4
#define NO_PAGE SIZE_MAX
#define FREE_TREE 0  /* its handle */
#define FIRST_PAGE 2 /* after the two headers */

enum page_kind {
	BRANCH = 1,
	LEAF = 2,
	OVERFLOW = 4
};

/* Offsets of nodes grow up to lower. The nodes fill from upper to the end. */
struct page {
	size_t number;
	uint16_t unused;
	uint16_t kind;
	union {
		struct {
			uint16_t lower;
			uint16_t upper;
		};
		uint32_t overflow_pages;
	};
	uint16_t offsets[];
};

/* Followed by the key and, in a leaf, the value. It is aligned to 2 bytes. */
struct __attribute__((packed)) node {
	uint32_t size;	/* of the value; in a branch, the child's low bits */
	uint16_t flags; /* in a branch, the child's high bits */
	uint16_t key_size;
	uint8_t key[];
};

#define NODE_BIG 1  /* in place of the value is an overflow page's number */
#define NODE_TREE 2 /* the value is a struct tree */

struct tree {
	uint32_t unused;
	uint16_t flags;
	uint16_t depth;
	size_t counts[4];
	size_t root;
};

/* Pages 0 and 1, which commits take turns to write. */
struct header {
	uint8_t page[sizeof(struct page)];
	uint32_t magic;
	uint32_t version;
	size_t unused[2];
	struct tree free_pages;
	struct tree names;
	size_t last_page;
	size_t commit;
};

/* A way down a tree. */
struct walk {
	MDB_txn *txn;
	MDB_dbi dbi;
	const MDB_val *key;
	size_t reach; /* how many pages to either side may change too */
};

static size_t node_count(const struct page *page)
{
	return (page->lower - sizeof(*page)) / sizeof(page->offsets[0]);
}

static const struct node *node_at(const struct page *page, size_t i)
{
	return (const struct node *)((const uint8_t *)page + page->offsets[i]);
}

static size_t child_at(const struct page *page, size_t i)
{
	const struct node *node = node_at(page, i);

	return (size_t)((uint64_t)node->flags << 32 | node->size);
}

static bool is_unclaimed(const struct fast_pages *pages, size_t number)
{
	return number >= FIRST_PAGE && number <= pages->last_page &&
	       (pages->claimed[number / 64] >> number % 64 & 1) == 0;
}

/* Notes pages that are free or list free pages. False if one was noted before.
 */
static bool claim(struct fast_pages *pages, size_t word, uint64_t bits)
{
	bool fresh = (pages->claimed[word] & bits) == 0;

	pages->claimed[word] |= bits;
	return fresh;
}

static const struct page *page_at(const struct fast_pages *pages, size_t number)
{
	const struct page *page = NULL;

	if (!is_unclaimed(pages, number)) {
		return NULL;
	}
	page = (const struct page *)(pages->map + number * pages->page_size);
	return page->number == number ? page : NULL;
}

static size_t load_number(const uint8_t *bytes)
{
	size_t number = 0;

	memcpy(&number, bytes, sizeof(number));
	return number;
}

/* The nodes must fill their part of the page, with no gap and no overlap. */
static bool nodes_tile(const struct page *page, size_t size,
		       unsigned node_flags)
{
	uint64_t edges = page->upper ^ size;
	uint64_t filled = page->upper;

	for (size_t i = 0; i < node_count(page); i++) {
		const struct node *node = node_at(page, i);
		uint64_t start = page->offsets[i];
		uint64_t length = sizeof(*node);

		if (start < page->upper || start + length > size) {
			return false;
		}
		length += node->key_size;
		if (page->kind == LEAF) {
			if ((node->flags & ~node_flags) != 0) {
				return false;
			}
			length += (node->flags & NODE_BIG) != 0 ? sizeof(size_t)
								: node->size;
		}
		length += length % 2;
		if (start + length > size) {
			return false;
		}
		filled += length;
		edges ^= start ^ (start + length);
	}
	return filled == size && edges == 0;
}

/* The branch or leaf with this number, or NULL if it is damaged. */
static const struct page *sound_page(struct fast_pages *pages, size_t number,
				     unsigned node_flags)
{
	size_t *remembered = &pages->sound[number % FAST_PAGES_REMEMBERED];
	const struct page *page = page_at(pages, number);

	if (page == NULL || *remembered == number) {
		return page;
	}
	if ((page->kind != BRANCH && page->kind != LEAF) ||
	    page->lower <= sizeof(*page) || page->lower % 2 != 0 ||
	    page->lower > page->upper || page->upper > pages->page_size ||
	    !nodes_tile(page, pages->page_size, node_flags)) {
		return NULL;
	}
	*remembered = number;
	return page;
}

/*
 * A leaf's value, or NULL if it is damaged. Replacing a long one frees as many
 * pages as its first page says.
 */
static const uint8_t *value_of(const struct fast_pages *pages,
			       const struct node *node)
{
	const uint8_t *value = node->key + node->key_size;
	const struct page *first = NULL;

	if ((node->flags & NODE_BIG) == 0) {
		return value;
	}
	first = page_at(pages, load_number(value));
	if (first == NULL || first->kind != OVERFLOW ||
	    first->overflow_pages <= node->size / pages->page_size ||
	    first->overflow_pages - 1 > pages->last_page - first->number) {
		return NULL;
	}
	return (const uint8_t *)(first + 1);
}

/*
 * The last node that is not above the key, or else the first. It halves as LMDB
 * does, so that the two agree even where damage has spoilt the order.
 */
static size_t choose(const struct page *page, const struct walk *walk)
{
	size_t low = page->kind == BRANCH ? 1 : 0;
	size_t end = node_count(page);

	while (low < end) {
		size_t middle = (low + end - 1) / 2;
		const struct node *node = node_at(page, middle);
		MDB_val key = {node->key_size, (void *)node->key};
		int order = mdb_cmp(walk->txn, walk->dbi, walk->key, &key);

		if (order == 0) {
			return middle;
		}
		if (order > 0) {
			low = middle + 1;
		} else {
			end = middle;
		}
	}
	return low > 0 ? low - 1 : 0;
}

static bool path_is_sound(struct fast_pages *pages, size_t root,
			  const struct walk *walk)
{
	const struct page *page = sound_page(pages, root, NODE_BIG);

	for (unsigned depth = 0; page != NULL && depth < MAX_DEPTH; depth++) {
		size_t chosen = choose(page, walk);
		size_t end =
			FAST_MIN(chosen + walk->reach + 1, node_count(page));

		if (page->kind == LEAF) {
			return value_of(pages, node_at(page, chosen)) != NULL;
		}
		for (size_t i = chosen - FAST_MIN(chosen, walk->reach); i < end;
		     i++) {
			if (sound_page(pages, child_at(page, i), NODE_BIG) ==
			    NULL) {
				return false;
			}
		}
		page = page_at(pages, child_at(page, chosen));
	}
	return root == NO_PAGE;
}

/* A list of free pages is a count, and that many numbers in falling order. */
static bool claim_list(struct fast_pages *pages, const uint8_t *list,
		       size_t size)
{
	size_t room = size / sizeof(size_t);
	size_t above = pages->last_page + 1;
	uint64_t bits = 0;
	size_t count = 0;

	if (list == NULL || room == 0 || load_number(list) >= room) {
		return false;
	}
	/* A build leaves thousands, so they are claimed a word at a time. */
	for (count = load_number(list); count > 0; count--) {
		size_t number = load_number(list += sizeof(size_t));

		if (number >= above) {
			return false;
		}
		if (bits != 0 && number / 64 != above / 64) {
			if (!claim(pages, above / 64, bits)) {
				return false;
			}
			bits = 0;
		}
		bits |= UINT64_C(1) << number % 64;
		above = number;
	}
	return bits == 0 ||
	       (above >= FIRST_PAGE && claim(pages, above / 64, bits));
}

/*
 * Checks all of the tree of free pages, lest LMDB hand out a page twice, or one
 * that is in use. Its keys are commits, which rise from *commit.
 */
static bool claim_free_pages(struct fast_pages *pages, size_t number,
			     unsigned depth, size_t *commit)
{
	const struct page *page = sound_page(pages, number, NODE_BIG);

	if (page == NULL || depth == MAX_DEPTH ||
	    !claim(pages, number / 64, UINT64_C(1) << number % 64)) {
		return false;
	}
	for (size_t i = 0; i < node_count(page); i++) {
		const struct node *node = node_at(page, i);

		if (page->kind == BRANCH) {
			if (!claim_free_pages(pages, child_at(page, i),
					      depth + 1, commit)) {
				return false;
			}
			continue;
		}
		if (node->key_size != sizeof(*commit) ||
		    load_number(node->key) <= *commit ||
		    !claim_list(pages, value_of(pages, node), node->size)) {
			return false;
		}
		*commit = load_number(node->key);
	}
	return true;
}

static bool format_is_known(void)
{
	int major = 0;
	int minor = 0;

	mdb_version(&major, &minor, NULL);
	return major == 0 && minor == 9;
}

int fast_pages_open(struct fast_pages *pages, MDB_txn *reader)
{
	size_t size = FAST_MIN((size_t)sysconf(_SC_PAGESIZE), MAX_PAGE_SIZE);
	MDB_env *env = mdb_txn_env(reader);
	const uint8_t *start = NULL;
	MDB_cursor *cursor = NULL;
	MDB_val value = {0};
	MDB_val name = {0};
	MDB_dbi names = 0;
	size_t number = 0;
	MDB_envinfo info;
	MDB_stat stat;
	int ret = 0;

	if (!format_is_known()) {
		return 0;
	}
	if (mdb_env_stat(env, &stat) != 0 || stat.ms_psize != size ||
	    mdb_dbi_open(reader, NULL, 0, &names) != 0 ||
	    mdb_cursor_open(reader, names, &cursor) != 0) {
		return MDB_CORRUPTED;
	}
	ret = mdb_cursor_get(cursor, &name, &value, MDB_FIRST);
	mdb_cursor_close(cursor);
	if (ret != 0) {
		return MDB_CORRUPTED;
	}
	/* A key lies in a page, and the page knows its own number. */
	start = (const uint8_t *)name.mv_data - (uintptr_t)name.mv_data % size;
	number = ((const struct page *)start)->number;
	if (mdb_env_info(env, &info) != 0 || number > info.me_last_pgno ||
	    number > (uintptr_t)start / size) {
		return MDB_CORRUPTED;
	}
	pages->map = start - number * size;
	pages->page_size = size;
	return ((const struct header *)pages->map)->magic == MAGIC
		       ? 0
		       : MDB_CORRUPTED;
}

/* The few names fit in one leaf. */
static bool find_root(const struct page *names, const char *name, size_t *root)
{
	for (size_t i = 0; i < node_count(names); i++) {
		const struct node *node = node_at(names, i);
		struct tree tree;

		if (node->flags == NODE_TREE && node->size == sizeof(tree) &&
		    fast_same(fast_val(node->key, node->key_size),
			      fast_text(name))) {
			memcpy(&tree, node->key + node->key_size, sizeof(tree));
			*root = tree.root;
			return (tree.flags & ~MDB_INTEGERKEY) == 0;
		}
	}
	return false;
}

static bool header_is_sound(struct fast_pages *pages,
			    const struct header *header,
			    const char *const names[FAST_TREES])
{
	const struct tree *free_pages = &header->free_pages;
	const struct page *leaf = NULL;
	size_t newest = 0;

	if (header->names.flags != 0 ||
	    (free_pages->flags & MDB_DUPSORT) != 0 ||
	    (free_pages->root != NO_PAGE &&
	     !claim_free_pages(pages, free_pages->root, 0, &newest)) ||
	    newest > header->commit) {
		return false;
	}
	leaf = sound_page(pages, header->names.root, NODE_TREE);
	for (unsigned i = 0; i < FAST_TREES; i++) {
		if (leaf == NULL || leaf->kind != LEAF ||
		    !find_root(leaf, names[i], &pages->roots[i])) {
			return false;
		}
	}
	return true;
}

static const struct header *header_of(const struct fast_pages *pages,
				      size_t commit)
{
	return (const void *)(pages->map + commit % 2 * pages->page_size);
}

static bool clear_claims(struct fast_pages *pages, size_t last_page)
{
	pages->last_page = last_page;
	free(pages->claimed);
	pages->claimed = calloc(pages->last_page / 64 + 1, sizeof(uint64_t));
	return pages->claimed != NULL;
}

int fast_pages_begin_write(struct fast_pages *pages, MDB_txn *writer,
			   const char *const names[FAST_TREES])
{
	size_t commit = mdb_txn_id(writer) - 1;
	const struct header *header = NULL;

	if (pages->map == NULL) {
		return 0;
	}
	header = header_of(pages, commit);
	if (header->commit != commit) {
		return MDB_CORRUPTED;
	}
	if (!clear_claims(pages, header->last_page)) {
		return ENOMEM;
	}
	return header_is_sound(pages, header, names) ? 0 : MDB_CORRUPTED;
}

/*
 * LMDB names a reader's commit first, and then copies that commit's header,
 * which the next commit but one overwrites. So once there is a next commit,
 * what was read from the header may be of another.
 */
static bool header_was_steady(const struct fast_pages *pages, size_t commit)
{
	const volatile struct header *next = header_of(pages, commit + 1);

	atomic_thread_fence(memory_order_acquire);
	return next->commit <= commit;
}

int fast_pages_begin_read(struct fast_pages *pages, MDB_txn *reader)
{
	size_t commit = mdb_txn_id(reader);
	size_t last_page = 0;
	MDB_val list = {0};
	MDB_val key = {0};
	int ret = 0;

	if (pages->map == NULL) {
		return 0;
	}
	last_page = header_of(pages, commit)->last_page;
	if (!header_was_steady(pages, commit)) {
		free(pages->claimed);
		pages->claimed = NULL;
		return 0;
	}
	if (pages->claimed != NULL && pages->commit == commit) {
		return 0;
	}
	if (!clear_claims(pages, last_page)) {
		return ENOMEM;
	}
	pages->commit = commit;
	ret = pages->cursor == NULL
		      ? mdb_cursor_open(reader, FREE_TREE, &pages->cursor)
		      : mdb_cursor_renew(reader, pages->cursor);
	while (ret == 0) {
		ret = mdb_cursor_get(pages->cursor, &key, &list, MDB_NEXT);
		if (ret == 0 &&
		    !claim_list(pages, list.mv_data, list.mv_size)) {
			ret = MDB_CORRUPTED;
		}
	}
	return ret == MDB_NOTFOUND ? 0 : ret;
}

bool fast_pages_hold(const struct fast_pages *pages, const void *value,
		     bool writing)
{
	size_t offset = (uintptr_t)value - (uintptr_t)pages->map;
	const struct page *page = NULL;

	/* What a writer has changed is on the heap. */
	if (pages->claimed == NULL ||
	    (writing && offset / pages->page_size > pages->last_page)) {
		return true;
	}
	page = page_at(pages, offset / pages->page_size);
	offset %= pages->page_size;
	/* The gap in a leaf holds old nodes too. */
	return page != NULL &&
	       (page->kind == LEAF
			? offset >= page->upper
			: page->kind == OVERFLOW && offset == sizeof(*page));
}

int fast_pages_check(struct fast_pages *pages, MDB_txn *writer,
		     enum fast_tree tree, MDB_dbi dbi, const MDB_val *key,
		     bool deleting)
{
	struct walk walk = {.txn = writer, .dbi = dbi, .key = key};

	if (pages->map == NULL) {
		return 0;
	}
	/* Each deletion may merge one more neighbour in, but few ever do. */
	if (deleting) {
		pages->deletions++;
		walk.reach = FAST_MIN(pages->deletions, MAX_REACH);
	}
	return path_is_sound(pages, pages->roots[tree], &walk) ? 0
							       : MDB_CORRUPTED;
}

void fast_pages_close(struct fast_pages *pages)
{
	mdb_cursor_close(pages->cursor);
	free(pages->claimed);
}
