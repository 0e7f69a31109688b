/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Casefolded DNs, and the canonical values of links.
 *
 * In a casefolded DN every '=' inside a value is written \3D, so whatever
 * follows an unescaped comma is an ancestor, and nothing else looks like one.
 *
 * Stock also counts a DN as within a base when its stored text merely ends in
 * the base's text. That can differ only for a DN that is odd: one with a
 * component that is not CN, OU or DC, or with a bare '=' in a value. The store
 * lists those, and a search that one of them would join goes to stock.
 */
#ifndef LDB_FAST_VALUE_DN_H
#define LDB_FAST_VALUE_DN_H

#include "ldb-fast/value/link.h"
#include "ldb-fast/value/syntax.h"

/* The name under which DNs with a bare '=' are listed. */
#define FAST_ODD_EQUALS "="

/* What follows the first component: empty for the last one. */
struct ldb_val fast_dn_parent(struct ldb_val fold);

/* The name of the first component. */
struct ldb_val fast_dn_first_name(struct ldb_val fold);

bool fast_dn_is_usual_name(struct ldb_val name);

/* Whether fold is base, or lies below it. Both are casefolded. */
bool fast_dn_within(struct ldb_val fold, struct ldb_val base);

/* Whether it has only CN, OU and DC components, of text with no escapes. */
bool fast_dn_is_ordinary(struct ldb_val text);

/*
 * The casefolded text of dn, in buffer if that is quicker. Its data is NULL
 * if dn is invalid or has no components.
 */
struct ldb_val fast_dn_fold(const struct fast_syntaxes *syntaxes,
			    struct ldb_dn *dn, uint8_t *buffer, size_t size);

/*
 * A link's canonical value is its casefolded DN, and also holds its target's
 * GUID. In a stored link, the components after the GUID are taken on trust.
 */
enum fast_value_state fast_link_canonicalise(
	TALLOC_CTX *mem_ctx, const struct fast_syntaxes *syntaxes,
	struct ldb_val value, bool stored, struct fast_canonical *canonical);

/*
 * Sets *place to that of the stored link to this casefolded DN, or to the
 * number of values. It may be false for a malformed one, and is when out of
 * memory.
 */
bool fast_link_find(const struct fast_syntaxes *syntaxes,
		    const struct ldb_message_element *el, struct ldb_val fold,
		    unsigned *place);

#endif
