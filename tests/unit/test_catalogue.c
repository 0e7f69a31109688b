/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include "ldb-fast/store/catalogue.h"

static const struct fast_fingerprints fingerprints = {.schema = 1,
						      .settings = 2};

/* The attributes are attr0, attr1, and so on. */
static struct ldb_val format(TALLOC_CTX *mem_ctx, unsigned count)
{
	struct fast_attr *attrs =
		talloc_array(mem_ctx, struct fast_attr, count);

	for (unsigned i = 0; i < count; i++) {
		attrs[i] = (struct fast_attr){
			.name = fast_name(talloc_asprintf(attrs, "attr%u", i)),
			.kind = i % FAST_KIND_LINK,
			.flags = i % 16,
		};
	}
	return fast_catalogue_format(mem_ctx, &fingerprints, attrs, count);
}

static void test_each_attribute_is_found_in_any_case(void **state)
{
	const unsigned counts[] = {0, 1, 8, 9, 16, 500, FAST_CATALOGUE_MAX};

	for (size_t n = 0; n < FAST_ARRAY_SIZE(counts); n++) {
		TALLOC_CTX *source = talloc_new(NULL);
		struct fast_catalogue *c =
			fast_catalogue_parse(NULL, format(source, counts[n]));

		talloc_free(source);
		require(c != NULL);
		assert_int_equal(c->count, counts[n]);
		assert_memory_equal(&c->fingerprints, &fingerprints,
				    sizeof(fingerprints));
		for (unsigned i = 0; i < counts[n]; i++) {
			const struct fast_attr *attr = fast_catalogue_find(
				c, fast_name(talloc_asprintf(c, "ATTR%u", i)));

			require(attr != NULL);
			assert_int_equal(attr->slot, i);
			assert_int_equal(attr->kind, i % FAST_KIND_LINK);
			assert_int_equal(attr->flags, i % 16);
		}
		assert_null(fast_catalogue_find(c, fast_name("attr")));
		assert_null(fast_catalogue_find(c, fast_name("")));
		talloc_free(c);
	}
}

static void test_bad_bytes_are_refused(void **state)
{
	const size_t each = sizeof("kfattr0");
	TALLOC_CTX *mem_ctx = talloc_new(NULL);
	struct ldb_val payload = format(mem_ctx, 3);

	for (size_t length = 0; length <= payload.length; length++) {
		bool whole = length >= sizeof(fingerprints) &&
			     (length - sizeof(fingerprints)) % each == 0;
		struct ldb_val cut = fast_val(payload.data, length);

		assert_int_equal(fast_catalogue_parse(mem_ctx, cut) != NULL,
				 whole);
	}
	payload.data[sizeof(fingerprints) + 2] = '\0';
	assert_null(fast_catalogue_parse(mem_ctx, payload));
	payload = format(mem_ctx, FAST_CATALOGUE_MAX + 1);
	assert_null(fast_catalogue_parse(mem_ctx, payload));
	talloc_free(mem_ctx);
}

static void test_other_handlers_do_not_fit(void **state)
{
	struct ldb_context *ldb = bare_ldb();
	struct fast_syntaxes syntaxes = {.ldb = ldb};
	const struct fast_fingerprints own = {
		.folding = fast_syntaxes_probe(&syntaxes)};
	const struct fast_attr attr = {
		.name = fast_name("title"),
		.kind = fast_kind_by_name(&syntaxes, "title"),
		.flags = FAST_ATTR_INDEXED,
	};
	struct fast_catalogue *c = fast_catalogue_parse(
		ldb, fast_catalogue_format(ldb, &own, &attr, 1));

	require(c != NULL);
	assert_true(fast_catalogue_fits(c, &syntaxes));
	c->fingerprints.folding++;
	assert_false(fast_catalogue_fits(c, &syntaxes));
	c->fingerprints.folding--;
	assert_int_equal(
		ldb_schema_attribute_add(ldb, "title", 0, LDB_SYNTAX_INTEGER),
		LDB_SUCCESS);
	assert_false(fast_catalogue_fits(c, &syntaxes));
	talloc_free(ldb);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_attribute_is_found_in_any_case),
		cmocka_unit_test(test_bad_bytes_are_refused),
		cmocka_unit_test(test_other_handlers_do_not_fit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
