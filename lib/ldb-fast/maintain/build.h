/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Builds a store from its database file. The functions return 0, an errno
 * value or an LMDB error; EIO stands for any error of stock's.
 */
#ifndef LDB_FAST_MAINTAIN_BUILD_H
#define LDB_FAST_MAINTAIN_BUILD_H

#include "ldb-fast/session/file.h"

/* Must not write to the database. Returning false stops the work. */
struct fast_progress {
	bool (*report)(void *private_data, const char *path, uint64_t entries,
		       double fraction); /* may be NULL */
	void *private_data;
};

/*
 * Builds in short slices, each under the file's transaction lock alone, so
 * readers never wait and a writer waits for one slice at most. The store is
 * published empty, and writers keep up whatever they touch, so it finishes
 * however many there are. The caller holds no lock.
 *
 * ESTALE if the file was written without ldb-fast meanwhile, and ECANCELED if
 * the progress function said to stop.
 */
int fast_build_online(struct fast_file *file,
		      const struct fast_progress *progress, uint64_t *entries);

/*
 * Builds in one go, under the context's transaction. Returns an open update on
 * the published store, for the caller to stamp and commit after stock has.
 */
int fast_build_for_writer(struct fast_file *file, struct fast_update **update);

/* Builds and publishes in one go, under the context's read lock. */
int fast_build_for_reader(struct fast_file *file);

#endif
