/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Remembers the text that Samba's schema_data gives for CN=Aggregate.
 *
 * Some clients read it at every bind, and schema_data formats every class and
 * attribute afresh each time. It makes the text from the loaded schema alone,
 * and appends it to the entry. So this module sits directly above it, keeps
 * what it appended with that schema, and appends the same from then on. The
 * entry is still searched for, and access is checked above us as before.
 */
#include "modules/modules.h"

#include "ldb-fast/request/forward.h"
#include "ldb-fast/samba/schema.h"

/* Each is for one choice of attributes, and takes up to a megabyte. */
#define TEXTS_MAX 4

static const char *const generated[] = {
	"objectClasses",	 "attributeTypes",    "dITContentRules",
	"extendedAttributeInfo", "extendedClassInfo", NULL};

/* A talloc child of its schema's tag. */
struct fast_schema_text {
	struct fast_schema_text *next;
	unsigned wanted; /* a bit for each of generated[] */
	const char *dn;	 /* casefolded */
	struct ldb_message *appended;
};

struct reading {
	struct fast_session *session;
	struct ldb_request *req;
	struct fast_schema_tag *schema;
	unsigned wanted;
	const char *dn;
	const struct fast_schema_text *text; /* or NULL */
};

static unsigned wanted_by(const char *const *attrs)
{
	unsigned wanted = 0;

	for (unsigned i = 0; attrs != NULL && generated[i] != NULL; i++) {
		wanted |= (unsigned)ldb_attr_in_list(attrs, generated[i]) << i;
	}
	return wanted;
}

static const struct fast_schema_text *recall(const struct reading *r)
{
	const struct fast_schema_text *text = r->schema->texts;

	while (text != NULL &&
	       (text->wanted != r->wanted || strcmp(text->dn, r->dn) != 0)) {
		text = text->next;
	}
	return text;
}

/* The last elements of from, with names and values that the caller may steal.
 */
static bool append(struct ldb_message *msg, const struct ldb_message *from,
		   unsigned count)
{
	for (unsigned i = from->num_elements - count; i < from->num_elements;
	     i++) {
		const struct ldb_message_element *el = &from->elements[i];
		struct ldb_message_element *copy = NULL;

		if (ldb_msg_add_empty(msg, el->name, (int)el->flags, &copy) !=
		    LDB_SUCCESS) {
			return false;
		}
		copy->values = talloc_array(msg->elements, struct ldb_val,
					    el->num_values);
		if (copy->values == NULL) {
			return false;
		}
		for (unsigned j = 0; j < el->num_values; j++) {
			copy->values[j] =
				ldb_val_dup(copy->values, &el->values[j]);
			if (copy->values[j].data == NULL) {
				return false;
			}
		}
		copy->num_values = el->num_values;
	}
	return true;
}

/* Only CN=Aggregate ends in one element for each attribute that is wanted. */
static bool ends_in_text(const struct ldb_message *msg, unsigned count)
{
	unsigned i = msg->num_elements;

	while (i > 0 &&
	       ldb_attr_in_list(generated, msg->elements[i - 1].name)) {
		i--;
	}
	return msg->num_elements - i == count;
}

static void remember(const struct reading *r, const struct ldb_message *msg)
{
	const unsigned count = (unsigned)__builtin_popcount(r->wanted);
	struct fast_schema_text **end = &r->schema->texts;
	struct fast_schema_text *text = NULL;
	unsigned kept = 0;

	for (; *end != NULL; end = &(*end)->next) {
		kept++;
	}
	if (kept == TEXTS_MAX || !ends_in_text(msg, count)) {
		return;
	}
	text = talloc_zero(r->schema, struct fast_schema_text);
	if (text == NULL) {
		return;
	}
	text->wanted = r->wanted;
	text->dn = talloc_strdup(text, r->dn);
	text->appended = ldb_msg_new(text);
	if (text->dn == NULL || text->appended == NULL ||
	    !append(text->appended, msg, count)) {
		talloc_free(text);
		return;
	}
	*end = text;
}

static int on_reply(struct ldb_request *down, struct ldb_reply *ares)
{
	const struct reading *r = down->context;

	if (fast_reply_is_last(ares) || ares->type != LDB_REPLY_ENTRY) {
		return fast_forward_reply(r->req, ares);
	}
	if (r->text == NULL) {
		remember(r, ares->message);
	} else if (append(ares->message, r->text->appended,
			  r->text->appended->num_elements)) {
		fast_count(r->session, FAST_SCHEMA_TEXTS, 1);
	} else {
		return ldb_module_done(r->req, NULL, NULL,
				       ldb_oom(r->session->ldb));
	}
	return fast_forward_reply(r->req, ares);
}

static const char **without_generated(TALLOC_CTX *mem_ctx,
				      const char *const *attrs)
{
	const char **rest = ldb_attr_list_copy(mem_ctx, attrs);
	size_t count = 0;

	for (size_t i = 0; rest != NULL && attrs[i] != NULL; i++) {
		rest[i] = NULL;
		if (!ldb_attr_in_list(generated, attrs[i])) {
			rest[count++] = attrs[i];
		}
	}
	return rest;
}

/* NULL on failure. */
static struct ldb_request *prepare(struct reading *r)
{
	struct ldb_context *ldb = r->session->ldb;
	struct dsdb_schema *schema = fast_dsdb_schema(ldb);
	struct ldb_request *down = NULL;

	r->schema = fast_dsdb_schema_tag(schema);
	r->dn = ldb_dn_get_casefold(r->req->op.search.base);
	if (r->schema == NULL || r->dn == NULL ||
	    talloc_reference(r, schema) == NULL) {
		return NULL;
	}
	r->text = recall(r);
	down = fast_copy_search(r, ldb, r->req, r->req->controls, r, on_reply);
	if (down == NULL || r->text == NULL) {
		return down;
	}
	down->op.search.attrs = without_generated(r, r->req->op.search.attrs);
	return down->op.search.attrs == NULL ? NULL : down;
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);
	const unsigned wanted = wanted_by(req->op.search.attrs);
	struct ldb_request *down = NULL;
	struct reading *r = NULL;

	/* Samba does not reload the schema while a read lock is held. */
	if (wanted != 0 && req->op.search.scope == LDB_SCOPE_BASE &&
	    req->op.search.base != NULL && fast_store_may_answer(session)) {
		r = talloc(req, struct reading);
	}
	if (r != NULL) {
		*r = (struct reading){
			.session = session, .req = req, .wanted = wanted};
		down = prepare(r);
	}
	if (down == NULL) {
		talloc_free(r);
		return ldb_next_request(module, req);
	}
	return ldb_next_request(module, down);
}

const struct ldb_module_ops fast_schema_text_ops = {
	.name = "fast_schema_text",
	.search = on_search,
};
