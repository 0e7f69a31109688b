/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/direct/range.h"

#include <stdlib.h>

#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/range.h"

#define DIGITS_MAX 9

static const char prefix[] = FAST_LARGE_ATTRIBUTE ";range=";

/* Returns the text after the number, or NULL. */
static const char *read_number(const char *at, uint32_t *number)
{
	const size_t digits = strspn(at, "0123456789");

	*number = (uint32_t)strtoul(at, NULL, 10);
	return digits == 0 || digits > DIGITS_MAX ? NULL : at + digits;
}

static bool parse(const char *name, struct fast_range *range)
{
	const char *at = NULL;

	if (strncasecmp(name, prefix, strlen(prefix)) != 0 ||
	    !fast_starts_with(strchr(name, ';'), ";range=")) {
		return false;
	}
	at = read_number(name + strlen(prefix), &range->first);
	if (at == NULL || *at != '-') {
		return false;
	}
	range->last = UINT32_MAX;
	return at[1] == '*' || (read_number(at + 1, &range->last) != NULL &&
				range->first <= range->last);
}

void fast_range_announce(struct ldb_request *req)
{
	struct fast_carrier *carrier = NULL;
	struct fast_range *kept = NULL;
	struct fast_range range;
	unsigned count = 0;

	for (const char *const *name = req->op.search.attrs; *name != NULL;
	     name++) {
		if (strchr(*name, ';') != NULL &&
		    (++count > 1 || !parse(*name, &range))) {
			return;
		}
	}
	carrier = count == 0 ? NULL
			     : fast_carrier_new(req, req, req->controls, false);
	if (carrier != NULL) {
		kept = fast_arena_alloc(&carrier->arena, sizeof(*kept));
	}
	if (kept != NULL) {
		carrier->pb.range = kept;
		*kept = range;
		req->controls = carrier->controls;
	}
}
