/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Each thread has a rack of magazines, one for each size class, and a magazine
 * is a short stack of buffers from malloc. Nothing is shared, so fork() has no
 * lock to inherit: the child keeps the rack of the thread that forked. A
 * thread's rack is freed when it exits.
 */
#include "ldb-fast/memory/magazine.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "ldb-fast/inject/inject.h"
#include "ldb-fast/memory/classes.h"
#include "ldb-fast/memory/poison.h"

/*
 * Once glibc has freed one huge buffer it serves the next from the heap, and
 * may never give it back. So from this size on we ask the kernel ourselves.
 */
#define MAPPED_MIN ((size_t)1024 * 1024)

struct magazine {
	uint32_t count;
	uint32_t capacity;
	void *buffers[MAGAZINE_BLOCKS];
};

static __thread struct magazine *thread_rack;
static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool have_exit_key;

static void rack_free(void *arg)
{
	struct magazine *rack = arg;

	thread_rack = NULL;
	for (unsigned kind = 0; kind < CLASSES; kind++) {
		for (unsigned i = 0; i < rack[kind].count; i++) {
			free(rack[kind].buffers[i]);
		}
	}
	free(rack);
}

static void make_exit_key(void)
{
	have_exit_key = pthread_key_create(&exit_key, rack_free) == 0;
}

static struct magazine *rack_new(void)
{
	struct magazine *rack = NULL;

	pthread_once(&exit_key_once, make_exit_key);
	if (!have_exit_key) {
		return NULL;
	}
	rack = calloc(CLASSES, sizeof(*rack));
	if (rack == NULL) {
		return NULL;
	}
	if (pthread_setspecific(exit_key, rack) != 0) {
		free(rack);
		return NULL;
	}
	for (unsigned kind = 0; kind < CLASSES; kind++) {
		rack[kind].capacity = class_capacity(kind);
	}
	return rack;
}

static __attribute__((noinline)) void *get_fresh(size_t size)
{
	void *buffer = NULL;
	size_t rounded = 0;

	if (size >= MAPPED_MIN) {
		buffer = mmap(NULL, size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		return buffer == MAP_FAILED ? NULL : buffer;
	}
	if (size > FAST_BLOCK_MAX_POOLED) {
		return malloc(size);
	}
	if (thread_rack == NULL) {
		thread_rack = rack_new();
	}
	rounded = class_size(class_of(size));
	buffer = malloc(rounded);
	if (buffer != NULL) {
		FAST_POISON((char *)buffer + size, rounded - size);
	}
	return buffer;
}

void *fast_magazine_get(size_t size)
{
	struct magazine *rack = thread_rack;
	struct magazine *magazine = NULL;
	void *buffer = NULL;

	if (fast_inject(FAST_INJECT_ALLOC)) {
		return NULL;
	}
	if (rack == NULL || size > FAST_BLOCK_MAX_POOLED) {
		return get_fresh(size);
	}
	magazine = &rack[class_of(size)];
	if (magazine->count == 0) {
		return get_fresh(size);
	}
	buffer = magazine->buffers[--magazine->count];
	FAST_UNPOISON(buffer, size);
	return buffer;
}

void fast_magazine_put(void *buffer, size_t size)
{
	struct magazine *rack = thread_rack;
	struct magazine *magazine = NULL;
	void *displaced = NULL;

	if (buffer == NULL) {
		return;
	}
	if (size >= MAPPED_MIN) {
		FAST_UNPOISON(buffer, size);
		munmap(buffer, size);
		return;
	}
	if (rack == NULL || size > FAST_BLOCK_MAX_POOLED) {
		free(buffer);
		return;
	}
	FAST_POISON(buffer, size);
	magazine = &rack[class_of(size)];
	if (magazine->count < magazine->capacity) {
		magazine->buffers[magazine->count++] = buffer;
		return;
	}
	/* Keep the newest: it is the likeliest to be in the CPU's cache. */
	displaced = magazine->buffers[magazine->count - 1];
	magazine->buffers[magazine->count - 1] = buffer;
	free(displaced);
}

size_t fast_block_idle_bytes(void)
{
	const struct magazine *rack = thread_rack;
	size_t bytes = 0;

	for (unsigned kind = 0; rack != NULL && kind < CLASSES; kind++) {
		bytes += rack[kind].count * class_size(kind);
	}
	return bytes;
}
