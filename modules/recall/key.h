/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Which searches may be remembered, and the bytes that tell them apart. */
#ifndef LDB_FAST_MODULES_RECALL_KEY_H
#define LDB_FAST_MODULES_RECALL_KEY_H

#include "ldb-fast/session/session.h"

#define FAST_SEARCH_KEY_MAX 1024

struct fast_search_key {
	size_t len;
	uint8_t bytes[FAST_SEARCH_KEY_MAX];
};

/*
 * Writes out the base, scope, filter, attributes and controls, so that equal
 * keys mean equal searches. False if it has a part that is not admitted, or is
 * too long.
 */
bool fast_search_key_make(struct fast_search_key *key, struct ldb_request *req);

/*
 * For a search that has a key: whether each attribute that it tests or asks for
 * is one that the schema says is stored, and is no secret.
 */
bool fast_names_only_stored(struct fast_session *session,
			    const struct ldb_search *search);

#endif
