/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/fault/mutexes.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ldb-fast/fault/guard.h"

/* LMDB holds two at most. */
#define HELD_MAX 4

static struct robust_list_head *list_head(void)
{
	static _Thread_local struct robust_list_head *head;
	size_t size = 0;

	if (head == NULL) {
		syscall(SYS_get_robust_list, 0, &head, &size);
	}
	return head;
}

const void *fast_mutexes_mark(void)
{
	const struct robust_list_head *head = list_head();

	return head == NULL ? NULL : head->list.next;
}

/* The newest is first, and a mutex starts with its futex. */
static void unlock_newest(void *arg)
{
	const struct robust_list_head *head = arg;

	pthread_mutex_unlock((pthread_mutex_t *)((char *)head->list.next +
						 head->futex_offset));
}

void fast_mutexes_release(const void *mark)
{
	struct robust_list_head *head = list_head();

	for (int i = 0;
	     head != NULL && i < HELD_MAX && head->list.next != mark &&
	     head->list.next != &head->list;
	     i++) {
		fast_guard_run(unlock_newest, head);
	}
}
