/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/fuzz/awkward.h"

#include <ctype.h>
#include <sanitizer/lsan_interface.h>

#define UNIT "ou=unit," ROOT
#define TEN "0123456789"
#define FIFTY TEN TEN TEN TEN TEN
#define LONG FIFTY FIFTY FIFTY FIFTY
#define GUID(digit) "<GUID=0000000" #digit "-0000-0000-0000-000000000000>;"

/*
 * No entry holds two spellings of one value in an attribute that stock indexes,
 * since stock's own answer is then wrong.
 */
static const char *const entries[] = {
	"dn: " UNIT "\n"
	"ou: unit\n"
	"description: two  spaces\n"
	"uSNChanged: 0\n",

	"dn: CN=Ann," UNIT "\n"
	"cn: Ann\n"
	"sn: van der Berg\n"
	"mail: ann@example.org\n"
	"mail: ANN@example.org\n"
	"uid: ann\n"
	"uidNumber: 1000\n"
	"uSNChanged: 7\n"
	"userAccountControl: 512\n"
	"whenChanged: 20240229120000.0Z\n"
	"objectSid: S-1-5-21-1-2-3-1000\n"
	"isDeleted: FALSE\n"
	"memberOf: " GUID(5) "cn=group," ROOT "\n"
			     "userPassword: secret\n",

	"dn: cn=Berg\\, Bob," UNIT "\n"
	"cn: Berg, Bob\n"
	"sn:: IHZhbiAgZGVyIGJlcmcg\n" /* spaces around and within */
	"mail: aaaaaaaaaaaa\n"
	"uid:: YQBi\n" /* a NUL */
	"uidNumber: -1\n"
	"uSNChanged: -9223372036854775808\n"
	"userAccountControl: -2147483646\n"
	"whenChanged: 19700101000000.0Z\n"
	"isDeleted: TRUE\n"
	"manager: CN=Ann," UNIT "\n"
	"employeeID:: AP8qKA==\n",

	"dn: cn=group," ROOT "\n"
	"cn: group\n"
	"member: " GUID(3) "CN=Ann," UNIT "\n"
			   "member: cn=Berg\\, Bob," UNIT "\n"
			   "memberOf: " GUID(
				   2) "<RMD_FLAGS=1>;" UNIT "\n"
				      "memberOf: cn=gone," ROOT "\n"
				      "groupType: -2147483646\n"
				      "groupType: 0x10\n"
				      "uSNChanged: 9223372036854775807\n"
				      "objectSid: S-1-5-32-544\n",

	"dn: cn=Zo\xc3\xab," UNIT "\n"
	"cn: Zo\xc3\xab\n"
	"sn: Stra\xc3\x9f"
	"e\n"
	"mail:: /8Mo\n" /* not UTF-8 */
	"displayName: Mixed Case\n"
	"uid:: IA==\n" /* one space */
	"revision: 010\n"
	"userAccountControl: 4294967295\n",

	"dn: cn=" LONG "a," UNIT "\n"
	"cn: " LONG "a\n"
	"mail: " LONG "a\n"
	"uid: " LONG "b\n"
	"sn: " LONG LONG LONG "tail\n",

	"dn: cn=malformed," ROOT "\n"
	"groupType: 12 monkeys\n"
	"gidNumber: 1\n"
	"revision: many\n"
	"whenChanged: yesterday\n"
	"isDeleted: maybe\n"
	"manager: no DN\n",

	"dn: uid=odd,CN=Ann," UNIT "\nuid: odd\nuidNumber: 0\n",
	"dn: xou=unit," ROOT "\ndescription: ends as its sibling does\n",
	"dn: cn=orphan,ou=missing," ROOT "\ncn: orphan\nuidNumber: 1001\n",
	"dn: cn=two  spaces," ROOT "\ncn: two  spaces\nsn: *\n",
	"dn: cn=\\#a\\+b\\0Ac\\3D\\ ," ROOT "\ncn: a+b\nsn: (\\)\n",
	"dn: dc=elsewhere\nname: elsewhere\n",
};

static struct directory *directory;
static struct ldb_result *stored;

static void close_directory(void)
{
	TALLOC_FREE(directory);
}

/* Equal answers would prove nothing if stock gave both. */
static void require_fast_path(void)
{
	const struct query query = {ROOT, LDB_SCOPE_SUBTREE,
				    ldb_parse_tree(directory, "(uid=ann)"),
				    NULL};
	const uint64_t before = directory_answered(directory);

	require(directory_compare(directory, &query) == 1);
	require(directory_answered(directory) == before + 1);
}

const struct directory *awkward_directory(void)
{
	if (directory != NULL) {
		return directory;
	}
	/* A pointer to an empty talloc context lies past its end, so it looks
	 * leaked. */
	__lsan_disable();
	directory = directory_new(fuzz_scratch());
	require(atexit(close_directory) == 0);
	for (size_t i = 0; i < FAST_ARRAY_SIZE(entries); i++) {
		directory_add(directory, "%s", entries[i]);
	}
	require(ldb_search(directory->stock, directory, &stored, NULL,
			   LDB_SCOPE_SUBTREE, NULL, NULL) == LDB_SUCCESS);
	require(stored->count == directory->entries);
	require_fast_path();
	__lsan_enable();
	return directory;
}

const struct ldb_message *awkward_entry(uint64_t choice)
{
	awkward_directory();
	return stored->msgs[choice % stored->count];
}

enum edit {
	KEEP,
	SWAP_CASE,
	SLICE,
	INSERT,
	REPLACE,
	EDITS
};

struct ldb_val awkward_edit(TALLOC_CTX *mem_ctx, struct ldb_val text,
			    struct ldb_val *input)
{
	const enum edit edit = fuzz_number(input, 1) % EDITS;
	struct ldb_val head = text;
	struct ldb_val middle = fast_text("");
	struct ldb_val tail = fast_text("");
	uint8_t *out = NULL;
	uint8_t *end = NULL;

	if (edit == SLICE || edit == INSERT) {
		tail = text;
		head = fuzz_bytes(&tail,
				  fuzz_number(input, 1) % (text.length + 1));
	}
	if (edit == SLICE) {
		tail = fuzz_bytes(&tail, fuzz_number(input, 1));
	}
	if (edit == INSERT || edit == REPLACE) {
		middle = fuzz_bytes(input, fuzz_number(input, 1) % 24);
	}
	if (edit == SLICE || edit == REPLACE) {
		head.length = 0;
	}
	out = talloc_size(mem_ctx,
			  head.length + middle.length + tail.length + 1);
	require(out != NULL);
	end = fast_put(out, head.data, head.length);
	end = fast_put(end, middle.data, middle.length);
	end = fast_put(end, tail.data, tail.length);
	*end = '\0';
	for (uint8_t *at = out; edit == SWAP_CASE && at < end; at++) {
		*at ^= isalpha(*at) ? 'a' ^ 'A' : 0;
	}
	return fast_val(out, (size_t)(end - out));
}
