/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Whatever parses as a catalogue finds its own names, and is written back. */
#include "tests/fuzz/fuzz.h"

#include "ldb-fast/store/catalogue.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ldb_val payload = fast_val(data, size);
	struct fast_catalogue *c = fast_catalogue_parse(NULL, payload);

	if (c == NULL) {
		return 0;
	}
	for (size_t i = 0; i < c->count; i++) {
		const struct fast_attr *found =
			fast_catalogue_find(c, c->attrs[i].name);

		require(found != NULL && found->slot <= i);
		require(fast_name_is(found->name, c->attrs[i].name));
	}
	require(fast_catalogue_find(c, fast_name("")) == NULL);
	require(fast_same(
		fast_catalogue_format(c, &c->fingerprints, c->attrs, c->count),
		payload));
	talloc_free(c);
	return 0;
}
