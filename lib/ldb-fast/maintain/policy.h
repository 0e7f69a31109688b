/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Decides which attributes a store indexes, and which it must never hold.
 *
 * Indexed: what stock indexes, ANR's attributes, links, what common clients
 * filter on, and what the settings add, less what they remove. Never held:
 * Samba's secrets, and whatever the schema marks confidential.
 */
#ifndef LDB_FAST_MAINTAIN_POLICY_H
#define LDB_FAST_MAINTAIN_POLICY_H

#include "ldb-fast/session/file.h"

/* Told of each attribute that a setting names in vain. */
typedef void (*fast_refusal_fn)(void *data, const char *attribute,
				const char *reason);

/*
 * The catalogue for a new store; its data is NULL on failure. The caller holds
 * all of the context's locks or none. refuse may be NULL.
 */
struct ldb_val fast_policy_catalogue(TALLOC_CTX *mem_ctx,
				     struct fast_file *file,
				     fast_refusal_fn refuse, void *data);

#endif
