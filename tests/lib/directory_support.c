/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/directory_support.h"

#include <dlfcn.h>

#include "ldb-fast/admin/api.h"

#define SAMBA_EXTENSIONS LDB_FAST_STOCK_MODULES "/ldbsamba_extensions.so"

enum ldb_fast_outcome ldb_fast_call(TALLOC_CTX *mem_ctx,
				    const struct ldb_fast_call *call,
				    char **reply);

static const char *const special_records[] = {
	"dn: @ATTRIBUTES\n"
	"mail: CASE_INSENSITIVE\n"
	"sn: CASE_INSENSITIVE\n"
	"uid: CASE_INSENSITIVE\n"
	"description: CASE_INSENSITIVE\n"
	"uidNumber: INTEGER\n"
	"groupType: INTEGER\n"
	"revision: INTEGER\n"
	"uSNChanged: ORDERED_INTEGER\n",

	"dn: @INDEXLIST\n"
	"@IDXONE: 1\n"
	"@IDXGUID: objectGUID\n"
	"@IDX_DN_GUID: GUID\n"
	"@IDXATTR: objectClass\n"
	"@IDXATTR: cn\n"
	"@IDXATTR: member\n"
	"@IDXATTR: uSNChanged\n",
};

static void set_syntax(struct ldb_context *ldb, const char *name,
		       const struct ldb_schema_syntax *syntax)
{
	require(syntax != NULL);
	require(ldb_schema_attribute_add_with_syntax(
			ldb, name, LDB_ATTR_FLAG_FIXED, syntax) == 0);
}

static void ignore_log(void *context, enum ldb_debug_level level,
		       const char *format, va_list arguments)
{
}

struct ldb_context *samba_ldb(TALLOC_CTX *mem_ctx)
{
	struct ldb_context *ldb = talloc_steal(mem_ctx, bare_ldb());
	void *samba = dlopen(SAMBA_EXTENSIONS, RTLD_NOW);
	int (*register_handlers)(struct ldb_context *) = NULL;
	const struct ldb_schema_syntax *(*syntax)(struct ldb_context *,
						  const char *) = NULL;

	require(samba != NULL);
	/* Stock logs a bad filter once for each entry. */
	ldb_set_debug(ldb, ignore_log, NULL);
	*(void **)&register_handlers =
		dlsym(samba, "ldb_register_samba_handlers");
	*(void **)&syntax = dlsym(samba, "ldb_samba_syntax_by_name");
	require(register_handlers != NULL && syntax != NULL);
	require(register_handlers(ldb) == LDB_SUCCESS);
	set_syntax(ldb, "member", syntax(ldb, LDB_SYNTAX_DN));
	set_syntax(ldb, "memberOf", syntax(ldb, LDB_SYNTAX_DN));
	set_syntax(ldb, "manager", syntax(ldb, LDB_SYNTAX_DN));
	set_syntax(ldb, "userAccountControl",
		   syntax(ldb, "LDB_SYNTAX_SAMBA_INT32"));
	set_syntax(
		ldb, "whenChanged",
		ldb_standard_syntax_by_name(ldb, LDB_SYNTAX_GENERALIZED_TIME));
	set_syntax(ldb, "isDeleted",
		   ldb_standard_syntax_by_name(ldb, LDB_SYNTAX_BOOLEAN));
	return ldb;
}

/* libldb has by now registered the stock backends, which ours replace. */
static void attach_product(void)
{
	static bool attached;

	if (!attached) {
		require(ldb_init_module(LDB_VERSION) == LDB_SUCCESS);
	}
	attached = true;
}

static struct ldb_context *open_file(struct directory *directory,
				     const struct scratch *scratch,
				     const char *mode)
{
	struct ldb_context *ldb = samba_ldb(directory);
	const char *options[] = {
		talloc_asprintf(ldb, "ldb_fast:mode=%s", mode),
		talloc_asprintf(ldb, "ldb_fast:shm directory=%s",
				scratch->folder),
		"ldb_fast:cache size=1M",
		"ldb_fast:auto repair=no",
		NULL,
	};

	attach_product();
	require(ldb_connect(ldb, scratch->path, LDB_FLG_NOSYNC, options) ==
		LDB_SUCCESS);
	return ldb;
}

static struct ldb_message *read_ldif(TALLOC_CTX *mem_ctx,
				     struct ldb_context *ldb, const char *text)
{
	struct ldb_ldif *ldif = ldb_ldif_read_string(ldb, &text);
	struct ldb_message *msg = NULL;

	require(ldif != NULL);
	talloc_steal(mem_ctx, ldif);
	require(ldb_msg_normalize(ldb, ldif, ldif->msg, &msg) == LDB_SUCCESS);
	return msg;
}

static void add(struct ldb_context *ldb, const struct ldb_message *msg)
{
	if (ldb_add(ldb, msg) != LDB_SUCCESS) {
		require_failed(ldb_errstring(ldb), __FILE__, __LINE__);
	}
}

struct directory *directory_new(const struct scratch *scratch)
{
	struct directory *directory = talloc_zero(NULL, struct directory);

	require(directory != NULL);
	setenv("LDB_FAST_DIR", scratch->folder, 1);
	directory->stock = open_file(directory, scratch, "off");
	for (size_t i = 0; i < FAST_ARRAY_SIZE(special_records); i++) {
		add(directory->stock,
		    read_ldif(directory, directory->stock, special_records[i]));
	}
	directory->fast = open_file(directory, scratch, "on");
	directory->session = fast_session_of(directory->fast);
	require(directory->session != NULL);
	require(fast_session_of(directory->stock) == NULL);
	directory_call(directory, directory, "reindex");
	directory_add(directory, "dn: " ROOT "\n");
	return directory;
}

void directory_add(struct directory *directory, const char *format, ...)
{
	const uint64_t guid[2] = {htole64(++directory->entries), 0};
	const struct ldb_val value = fast_val(guid, sizeof(guid));
	struct ldb_message *msg = NULL;
	char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = talloc_vasprintf(NULL, format, arguments);
	va_end(arguments);
	msg = read_ldif(text, directory->fast, text);
	require(ldb_msg_add_string(msg, "objectClass", "top") == LDB_SUCCESS);
	require(ldb_msg_add_value(msg, "objectGUID", &value, NULL) ==
		LDB_SUCCESS);
	add(directory->fast, msg);
	talloc_free(text);
}

const char *directory_call(TALLOC_CTX *mem_ctx,
			   const struct directory *directory, const char *verb)
{
	const struct ldb_fast_call call = {.ldb = directory->fast,
					   .verb = verb};
	char *reply = NULL;

	if (ldb_fast_call(mem_ctx, &call, &reply) != LDB_FAST_DONE) {
		require_failed(reply != NULL ? reply : verb, __FILE__,
			       __LINE__);
	}
	return reply;
}

uint64_t directory_answered(const struct directory *directory)
{
	const struct fast_control *control =
		directory->session->folder.map->control;

	return control->counters[FAST_BASE_SEARCHES] +
	       control->counters[FAST_SCOPED_SEARCHES];
}

static const char *name_of(struct ldb_message *msg)
{
	return ldb_dn_get_linearized(msg->dn);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(name_of(*(struct ldb_message *const *)a),
		      name_of(*(struct ldb_message *const *)b));
}

static int ask(struct ldb_context *ldb, const struct query *query,
	       struct ldb_result *result)
{
	struct ldb_dn *base = ldb_dn_new(result, ldb, query->base);
	struct ldb_request *req = NULL;
	int ret = ldb_build_search_req_ex(
		&req, ldb, result, base, query->scope, query->tree,
		query->attrs, NULL, result, ldb_search_default_callback, NULL);

	require(ret == LDB_SUCCESS);
	ret = ldb_request(ldb, req);
	if (ret == LDB_SUCCESS) {
		ret = ldb_wait(req->handle, LDB_WAIT_ALL);
	}
	talloc_free(req);
	if (result->count > 1) {
		qsort(result->msgs, result->count, sizeof(struct ldb_message *),
		      by_name);
	}
	return ret;
}

static bool same_element(const struct ldb_message_element *a,
			 const struct ldb_message_element *b)
{
	bool same =
		strcmp(a->name, b->name) == 0 && a->num_values == b->num_values;

	for (unsigned i = 0; same && i < a->num_values; i++) {
		same = fast_same(a->values[i], b->values[i]);
	}
	return same;
}

static bool same_entry(struct ldb_message *a, struct ldb_message *b)
{
	bool same = strcmp(name_of(a), name_of(b)) == 0 &&
		    a->num_elements == b->num_elements;

	for (unsigned i = 0; same && i < a->num_elements; i++) {
		same = same_element(&a->elements[i], &b->elements[i]);
	}
	return same;
}

static bool same_entries(const struct ldb_result *a, const struct ldb_result *b)
{
	bool same = a->count == b->count;

	for (unsigned i = 0; same && i < a->count; i++) {
		same = same_entry(a->msgs[i], b->msgs[i]);
	}
	return same;
}

static void print_answer(struct ldb_context *ldb, const char *side, int code,
			 struct ldb_result *result)
{
	fprintf(stderr, "%s: result %d, %u entries\n", side, code,
		result->count);
	for (unsigned i = 0; i < result->count; i++) {
		fputs(ldb_ldif_message_string(ldb, result, LDB_CHANGETYPE_NONE,
					      result->msgs[i]),
		      stderr);
	}
}

int directory_compare(const struct directory *directory,
		      const struct query *query)
{
	struct ldb_result *stock = talloc_zero(NULL, struct ldb_result);
	struct ldb_result *ours = talloc_zero(stock, struct ldb_result);
	int expected = 0;
	int got = 0;

	require(stock != NULL && ours != NULL);
	expected = ask(directory->stock, query, stock);
	got = ask(directory->fast, query, ours);
	if (got != expected ||
	    (got == LDB_SUCCESS && !same_entries(stock, ours))) {
		print_answer(directory->stock, "stock", expected, stock);
		print_answer(directory->stock, "ldb-fast", got, ours);
		fprintf(stderr, "base %s, scope %d, filter %s\n", query->base,
			query->scope, ldb_filter_from_tree(stock, query->tree));
		require_failed("the answers are equal", __FILE__, __LINE__);
	}
	got = got == LDB_SUCCESS ? (int)ours->count : -got;
	talloc_free(stock);
	return got;
}
