/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Cheap event contexts for libldb's requests.
 *
 * ldb_handle_new() gives each request an event context of its own, which only
 * ever holds timers. tevent's standard backend spends three system calls on an
 * epoll descriptor for it, and the poll backend spends none.
 *
 * tevent has one default backend for the whole process, and a server's main
 * loop must keep epoll. So the default becomes a backend that only chooses:
 * poll for the child of a request's handle, and standard for anything else.
 * From then on the context is that backend's, also when a forked worker
 * initialises it again.
 */
#ifndef LDB_FAST_SAMBA_EVENTS_H
#define LDB_FAST_SAMBA_EVENTS_H

/*
 * Lasts until the process ends. Does nothing with a tevent older than 0.14, or
 * in a program that has chosen a default of its own.
 */
void fast_events_make_cheap(void);

#endif
