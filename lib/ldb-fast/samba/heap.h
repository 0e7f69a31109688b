/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Has glibc keep the memory that samba frees between requests.
 *
 * A write to a large group allocates and frees megabytes. glibc gives those
 * back to the kernel each time, and the next write faults them in again, which
 * is half of its cost. glibc raises its two thresholds by itself as it sees
 * larger blocks freed. We only start them at the top of that range.
 */
#ifndef LDB_FAST_SAMBA_HEAP_H
#define LDB_FAST_SAMBA_HEAP_H

/*
 * Lasts until the process ends, and passes to its workers. Does nothing in any
 * program but samba, or if the environment tunes glibc's allocator.
 */
void fast_heap_keep_freed(void);

#endif
