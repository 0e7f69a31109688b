/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Tells the log and `status` of a process that ran out of something, such as
 * address space or reader slots, and so could not use a sound store. Stock
 * answers its searches, and its writes leave the store stale.
 */
#ifndef LDB_FAST_MAINTAIN_SHORTAGE_H
#define LDB_FAST_MAINTAIN_SHORTAGE_H

#include "ldb-fast/session/file.h"

/* Takes file->error. It logs once in five minutes, for all processes. */
void fast_shortage_report(struct fast_file *file, bool missed_write);

/* The cause of one in the last five minutes that may still hold, or NULL. */
const char *fast_shortage_recent(const struct fast_file *file);

/* As fast_state_cause(), unless a shortage is the real cause of the state. */
const char *fast_shortage_explain(const struct fast_file *file,
				  enum fast_state state);

#endif
