/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Cutting a stored link into its parts. */
#include "ldb-fast/value/link.h"
#include "tests/lib/support.h"

#define GUID "<GUID=00112233-4455-6677-8899-aabbccddeeff>;"
#define SID "<SID=S-1-5-21-1-2-3-500>;"
#define DN "CN=Smith\\, John,DC=example"
#define WHOLE GUID "<RMD_ADDTIME=13>;<RMD_FLAGS=3>;<RMD_VERSION=7>;" SID DN

static void assert_parts(const char *text, uint32_t flags, const char *sid_part)
{
	static const uint8_t guid[16] = {0x33, 0x22, 0x11, 0x00, 0x55, 0x44,
					 0x77, 0x66, 0x88, 0x99, 0xaa, 0xbb,
					 0xcc, 0xdd, 0xee, 0xff};
	struct fast_link link;

	memset(&link, 0xff, sizeof(link));
	assert_true(fast_link_split(fast_text(text), &link));
	assert_memory_equal(link.guid, guid, sizeof(guid));
	assert_int_equal(fast_link_flags(fast_text(text)), flags);
	assert_true(fast_same(link.sid_part, fast_text(sid_part)));
	assert_true(fast_same(link.dn, fast_text(DN)));
	assert_ptr_equal(link.dn.data + link.dn.length, text + strlen(text));
}

static void test_what_samba_writes(void **state)
{
	assert_parts(GUID DN, 0, "");
	assert_parts(GUID SID DN, 0, SID);
	assert_parts(GUID "<RMD_FLAGS=0>;" DN, 0, "");
	assert_parts(GUID SID "<RMD_FLAGS=2>;" DN, FAST_LINK_HIDDEN, SID);
	assert_parts(WHOLE, FAST_LINK_REMOVED | FAST_LINK_HIDDEN, SID);
}

static void test_only_the_first_flags_count(void **state)
{
	assert_parts(GUID "<RMD_FLAGS=1>;<RMD_FLAGS=0>;" DN, 1, "");
	assert_parts(GUID "<RMD_FLAGS=1x>;<RMD_FLAGS=1>;" DN, 0, "");
	assert_parts(GUID "<RMD_FLAGS=>;" DN, 0, "");
	assert_parts(GUID "<RMD_FLAGS=4294967295>;" DN, UINT32_MAX, "");
}

static void test_other_spellings_are_left_to_the_parser(void **state)
{
	static const char *const others[] = {
		"",
		DN,
		GUID,
		GUID SID,
		SID GUID DN,
		GUID GUID DN,
		GUID SID SID DN,
		GUID "<SID=010100000000000512000000>;" DN,
		GUID "<WKGUID=a,b>;" DN,
		GUID "<RMD_FLAGS=1>" DN,
		GUID "<RMD_FLAGS=1;" DN,
		GUID "CN=a\\>b,DC=example",
		"B:2:00:" GUID DN,
		"<guid=00112233-4455-6677-8899-aabbccddeeff>;" DN,
		"<GUID=00112233-4455-6677-8899-AABBCCDDEEFF>;" DN,
		"<GUID=00112233-4455-6677-8899-aabbccddeefg>;" DN,
		"<GUID=00112233-4455-6677_8899-aabbccddeeff>;" DN,
		"<GUID=00112233-4455-6677-8899-aabbccddeeff>," DN,
		"<GUID=33221100554477668899aabbccddeeff>;" DN,
	};
	static const char with_nul[] = GUID "CN=a\0b";
	struct fast_link link;

	for (size_t i = 0; i < FAST_ARRAY_SIZE(others); i++) {
		if (fast_link_split(fast_text(others[i]), &link)) {
			fail_msg("%s", others[i]);
		}
	}
	assert_false(fast_link_split(fast_val(with_nul, sizeof(with_nul) - 1),
				     &link));
	assert_true(fast_link_is_removed(fast_text("B:2:00:" WHOLE)));
}

/* Each is a block of its own, so that a read past its end is caught. */
static void test_a_value_that_is_cut_short(void **state)
{
	const size_t head = strlen(WHOLE) - strlen(DN);

	for (size_t length = 1; length <= strlen(WHOLE); length++) {
		uint8_t *copy = malloc(length);
		const struct ldb_val value = fast_val(copy, length);
		struct fast_link link;

		assert_non_null(copy);
		fast_put(copy, WHOLE, length);
		assert_int_equal(fast_link_split(value, &link), length > head);
		assert_int_equal(fast_link_guid(value, link.guid),
				 length >= FAST_LINK_GUID_PART - 1);
		assert_int_equal(fast_link_is_removed(value),
				 memmem(copy, length, "FLAGS=3>", 8) != NULL);
		free(copy);
	}
}

static void test_hex(void **state)
{
	static const char *const sids[][2] = {
		{"", ""},
		{"<SID=S-1-5-0-4294967295>;",
		 "<SID=010200000000000500000000ffffffff>;"},
		{"<SID=S-1-5-4294967296>;", NULL},
		{"<SID=S-1-010-1>;", NULL},
		{"<SID=S-1-0x10-1>;", NULL},
		{"<SID=S-1-5->;", NULL},
		{"<SID=S-1-5-1-2-3-4-5-6-7-8-9-10-11-12-13-14-15-16>;", NULL},
	};

	for (size_t i = 0; i < FAST_ARRAY_SIZE(sids); i++) {
		static const char guid[] =
			"<GUID=33221100554477668899aabbccddeeff>;";
		char *text = talloc_asprintf(NULL, GUID "%s" DN, sids[i][0]);
		uint8_t hex[FAST_LINK_HEX_MAX];
		const char *due = "";
		struct fast_link link;

		if (sids[i][1] != NULL) {
			due = talloc_asprintf(text, "%s%s", guid, sids[i][1]);
		}
		require(fast_link_split(fast_text(text), &link));
		assert_true(fast_same(fast_val(hex, fast_link_hex(&link, hex)),
				      fast_text(due)));
		talloc_free(text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_samba_writes),
		cmocka_unit_test(test_only_the_first_flags_count),
		cmocka_unit_test(test_other_spellings_are_left_to_the_parser),
		cmocka_unit_test(test_a_value_that_is_cut_short),
		cmocka_unit_test(test_hex),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
