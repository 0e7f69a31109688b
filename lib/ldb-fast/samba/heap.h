/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Has glibc keep the memory that a program frees between requests.
 *
 * A write to a large group allocates and frees megabytes. glibc gives those
 * back to the kernel each time, and the next write faults them in again, which
 * is half of its cost. glibc raises its two thresholds by itself as it sees
 * larger blocks freed. We only move them to the top of that range.
 */
#ifndef LDB_FAST_SAMBA_HEAP_H
#define LDB_FAST_SAMBA_HEAP_H

/*
 * Lasts until the process ends, and passes to its children. Does nothing if the
 * environment tunes glibc's allocator.
 */
void fast_heap_keep_freed(void);

/* The same, but only in samba itself. */
void fast_heap_keep_freed_in_samba(void);

#endif
