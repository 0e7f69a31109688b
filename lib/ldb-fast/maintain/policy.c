/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/policy.h"

#include "ldb-fast/session/schema.h"
#include "ldb-fast/samba/attributes.h"
#include "ldb-fast/store/keys.h"

/* The engine finds entries by these. */
static const char essential[] = "objectClass objectGUID objectSid";

static const char searched_by_clients[] =
	"accountExpires dNSHostName employeeID telephoneNumber gidNumber "
	"groupType isDeleted isRecycled "
	"memberUid objectCategory otherMailbox primaryGroupID proxyAddresses "
	"sAMAccountType servicePrincipalName uSNChanged uid uidNumber "
	"userAccountControl userPrincipalName whenChanged whenCreated name ou "
	"member memberOf";

static const char searched_by_infix[] =
	"cn displayName givenName mail sAMAccountName sn";

struct policy {
	struct fast_file *file;
	struct fast_schema schema;
	struct fast_table choices; /* by the name in upper case */
	fast_refusal_fn refuse;
	void *data;
	bool failed;
};

static void refuse(const struct policy *p, struct ldb_val name,
		   const char *reason)
{
	char text[FAST_KEY_TEXT_MAX] = {0};

	fast_put((uint8_t *)text, name.data,
		 FAST_MIN(name.length, sizeof(text) - 1));
	if (p->refuse != NULL) {
		p->refuse(p->data, text, reason);
	}
}

/* Returns NULL, or why the attribute can't be given these flags. */
static const char *choose(struct policy *p, struct ldb_val name, unsigned flags)
{
	struct fast_session *session = p->file->session;
	const struct ldb_schema_attribute *handler = NULL;
	enum fast_kind kind = FAST_KIND_OTHER;
	uint8_t upper[257] = {0};
	unsigned *chosen = NULL;

	if (name.length == 0 || name.length >= sizeof(upper)) {
		return "that is not an attribute's name";
	}
	fast_put_upper(upper, name);
	chosen = fast_table_find(&p->choices, upper, name.length);
	handler = fast_store_handler(&session->syntaxes, (const char *)upper);
	kind = fast_kind_of(&session->syntaxes, handler);
	if (flags != FAST_ATTR_SECRET) {
		if (chosen != NULL && *chosen == FAST_ATTR_SECRET) {
			return "it is secret or confidential, and the time a "
			       "search takes could reveal its values";
		}
		/* One that is being added has no handler until a reload. */
		if (session->stack.is_dc &&
		    (handler->name == NULL ||
		     fast_table_find(&p->schema.facts, upper, name.length) ==
			     NULL)) {
			return "it is not in the schema";
		}
		if (kind == FAST_KIND_OTHER || upper[0] == '@' ||
		    ldb_attr_dn((const char *)upper) == 0) {
			return "its syntax can't be indexed";
		}
		if ((flags & FAST_ATTR_GRAMS) != 0 && kind != FAST_KIND_TEXT &&
		    kind != FAST_KIND_BYTES) {
			return "only text has an infix index";
		}
	}
	if (chosen == NULL) {
		chosen = fast_table_add(&p->choices, upper, name.length,
					sizeof(*chosen));
	}
	if (chosen == NULL) {
		p->failed = true;
	} else {
		*chosen = flags == 0 ? 0 : *chosen | flags;
	}
	return NULL;
}

static bool is_essential(struct ldb_val name)
{
	const char *list = essential;

	for (struct ldb_val word = fast_next_word(&list); word.length > 0;
	     word = fast_next_word(&list)) {
		if (word.length == name.length &&
		    strncasecmp((const char *)word.data,
				(const char *)name.data, name.length) == 0) {
			return true;
		}
	}
	return false;
}

/* Flags of 0 remove the attributes. */
static void choose_list(struct policy *p, const char *list, unsigned flags,
			bool from_settings)
{
	for (struct ldb_val name = fast_next_word(&list); name.length > 0;
	     name = fast_next_word(&list)) {
		const char *reason = flags == 0 && is_essential(name)
					     ? "its index can't be removed"
					     : choose(p, name, flags);

		if (reason != NULL && from_settings) {
			refuse(p, name, reason);
		}
	}
}

static void choose_values(struct policy *p, const struct ldb_message *msg,
			  const char *name, unsigned flags)
{
	const struct ldb_message_element *el = ldb_msg_find_element(msg, name);

	for (unsigned i = 0; el != NULL && i < el->num_values; i++) {
		choose(p, el->values[i], flags);
	}
}

static bool choose_secret(void *p, const char *name)
{
	choose(p, fast_text(name), FAST_ATTR_SECRET);
	return true;
}

static bool choose_passwords(void *p, struct ldb_message *msg)
{
	choose_values(p, msg, "passwordAttribute", FAST_ATTR_SECRET);
	return true;
}

static bool choose_stock_indexes(void *p, struct ldb_message *msg)
{
	const unsigned flags = FAST_ATTR_INDEXED | FAST_ATTR_STOCK_INDEXED;

	choose_values(p, msg, "@IDXATTR", flags);
	choose_values(p, msg, "@IDXGUID", flags);
	return true;
}

static bool has_partner(const struct policy *p, uint32_t link_id)
{
	for (struct fast_item *i = p->schema.facts.first; i; i = i->next) {
		if (((struct fast_fact *)i->value)->link_id == (link_id ^ 1)) {
			return true;
		}
	}
	return false;
}

static void choose_from_schema(struct policy *p)
{
	for (struct fast_item *i = p->schema.facts.first; i; i = i->next) {
		const struct fast_fact *fact = (struct fast_fact *)i->value;
		struct ldb_val name = fast_val(i->key, i->key_len);
		const unsigned flags =
			(fact->search_flags & FAST_SEARCH_FLAG_INDEXED) != 0
				? FAST_ATTR_INDEXED | FAST_ATTR_STOCK_INDEXED
				: FAST_ATTR_INDEXED;

		if ((fact->search_flags & FAST_SEARCH_FLAG_CONFIDENTIAL) != 0) {
			choose(p, name, FAST_ATTR_SECRET);
		} else if (fact->link_id > 1 && has_partner(p, fact->link_id)) {
			choose(p, name, flags | FAST_ATTR_TWO_WAY);
		} else if (fact->search_flags != 0 || fact->link_id != 0) {
			choose(p, name, flags);
		}
	}
}

/* Secrets come first, so that nothing later can index one. */
static bool choose_all(struct policy *p)
{
	struct fast_session *session = p->file->session;
	const struct fast_settings *settings = session->settings;
	const unsigned infix = FAST_ATTR_INDEXED | FAST_ATTR_GRAMS;

	fast_secrets_each(session->ldb, choose_secret, p);
	if (!fast_schema_each(session->files, "@KLUDGEACL", choose_passwords,
			      p)) {
		return false;
	}
	if (session->stack.is_dc ? !fast_schema_read(session, &p->schema)
				 : !fast_schema_each(p->file, "@INDEXLIST",
						     choose_stock_indexes, p)) {
		return false;
	}
	choose_from_schema(p);
	choose_list(p, essential, FAST_ATTR_INDEXED, false);
	choose_list(p, searched_by_clients, FAST_ATTR_INDEXED, false);
	choose_list(p, searched_by_infix, FAST_ATTR_INDEXED, false);
	choose_list(p, searched_by_infix, infix, false);
	choose_list(p, settings->index, FAST_ATTR_INDEXED, true);
	choose_list(p, settings->infix_index, infix, true);
	choose_list(p, settings->no_index, 0, true);
	return !p->failed && p->choices.count <= FAST_CATALOGUE_MAX;
}

static struct ldb_val format(TALLOC_CTX *mem_ctx, const struct policy *p)
{
	struct fast_session *session = p->file->session;
	const struct fast_fingerprints fingerprints = {
		.schema = p->schema.fingerprint,
		.settings = fast_session_index_choices(session),
		.folding = fast_syntaxes_probe(&session->syntaxes),
	};
	struct fast_attr *attrs = talloc_array(mem_ctx, struct fast_attr,
					       (unsigned)p->choices.count);
	struct ldb_val payload = {0};
	size_t count = 0;

	if (attrs == NULL || fingerprints.folding == FAST_NO_FINGERPRINT) {
		talloc_free(attrs);
		return payload;
	}
	for (struct fast_item *i = p->choices.first; i != NULL; i = i->next) {
		const char *name = (const char *)i->key;
		const struct ldb_schema_attribute *handler =
			fast_store_handler(&session->syntaxes, name);
		bool spelled = handler->name != NULL &&
			       strcasecmp(handler->name, name) == 0;

		attrs[count] = (struct fast_attr){
			.name = fast_name(spelled ? handler->name : name),
			.kind = (uint8_t)fast_kind_of(&session->syntaxes,
						      handler),
			.flags = (uint8_t) * (unsigned *)i->value,
		};
		count += attrs[count].flags != 0;
	}
	payload = fast_catalogue_format(mem_ctx, &fingerprints, attrs, count);
	talloc_free(attrs);
	return payload;
}

struct ldb_val fast_policy_catalogue(TALLOC_CTX *mem_ctx,
				     struct fast_file *file,
				     fast_refusal_fn refuse_fn, void *data)
{
	struct policy p = {.file = file, .refuse = refuse_fn, .data = data};
	struct ldb_val payload = {0};

	if (choose_all(&p)) {
		payload = format(mem_ctx, &p);
	}
	fast_table_free(&p.choices);
	fast_table_free(&p.schema.facts);
	return payload;
}
