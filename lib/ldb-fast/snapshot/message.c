/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/snapshot/message.h"

static const char dn_attribute[] = "distinguishedName";

/* The first letter settles it for most names, without a call. */
static bool is_called(const char *name, const char *wanted)
{
	return ((name[0] ^ wanted[0]) & ~0x20) == 0 &&
	       strcasecmp(name, wanted) == 0;
}

static bool append(struct ldb_message *msg,
		   const struct ldb_message_element *from, const char *lent)
{
	struct ldb_message_element *el = &msg->elements[msg->num_elements++];

	*el = (struct ldb_message_element){
		.name = talloc_strdup(msg->elements, from->name),
		.num_values = from->num_values,
		.values = talloc_array(msg->elements, struct ldb_val,
				       from->num_values),
	};
	if (el->name == NULL || el->values == NULL) {
		return false;
	}
	if (lent != NULL && is_called(from->name, lent)) {
		memcpy(el->values, from->values,
		       from->num_values * sizeof(*el->values));
		return true;
	}
	for (unsigned i = 0; i < from->num_values; i++) {
		struct ldb_val value = from->values[i];
		uint8_t *data = talloc_size(el->values, value.length + 1);

		if (data == NULL) {
			return false;
		}
		*fast_put(data, value.data, value.length) = '\0';
		el->values[i] = fast_val(data, value.length);
	}
	return true;
}

bool fast_message_fill(struct ldb_message *msg, struct fast_entry *entry,
		       const struct fast_contents *contents)
{
	const struct fast_attrs *wanted = contents->wanted;
	const unsigned count = contents->count;
	bool with_dn = contents->with_dn;
	uint32_t position = contents->position;
	struct ldb_message_element el = {0};

	msg->dn = ldb_dn_from_ldb_val(msg, entry->row.snapshot->backend->ldb,
				      &entry->row.dn);
	if (count + with_dn > 0) {
		msg->elements = talloc_array(msg, struct ldb_message_element,
					     count + with_dn);
	}
	if (msg->dn == NULL || (count + with_dn > 0 && msg->elements == NULL)) {
		return false;
	}
	for (unsigned i = 0; i < count; i++) {
		if (!fast_entry_next(entry, wanted, &position, &el) ||
		    el.name == NULL || !append(msg, &el, contents->lent)) {
			return false;
		}
		with_dn = with_dn && !is_called(el.name, dn_attribute);
	}
	if (!with_dn) {
		return true;
	}
	el = (struct ldb_message_element){.name = dn_attribute,
					  .num_values = 1,
					  .values = &entry->row.dn};
	return append(msg, &el, NULL);
}

static bool wants_dn(const struct fast_attrs *wanted)
{
	static _Atomic uint32_t hash;

	if (hash == 0) {
		hash = fast_name(dn_attribute).hash;
	}
	return wanted == NULL ||
	       fast_attrs_has(wanted, (struct fast_name){dn_attribute, hash});
}

bool fast_message_prepare(struct fast_entry *entry,
			  const struct fast_attrs *wanted, const char *lent,
			  struct fast_contents *contents)
{
	*contents = (struct fast_contents){
		.wanted = wanted, .with_dn = wants_dn(wanted), .lent = lent};
	if (wanted != NULL && !wanted->all && wanted->count == 0) {
		return true;
	}
	return fast_entry_prepare(entry, wanted, &contents->count,
				  &contents->position);
}

struct ldb_message *fast_entry_message(TALLOC_CTX *mem_ctx,
				       struct fast_entry *entry,
				       const struct fast_attrs *wanted)
{
	struct ldb_message *msg = NULL;
	struct fast_contents contents;

	if (fast_message_prepare(entry, wanted, NULL, &contents)) {
		msg = ldb_msg_new(mem_ctx);
	}
	if (msg != NULL && !fast_message_fill(msg, entry, &contents)) {
		TALLOC_FREE(msg);
	}
	return msg;
}

void fast_message_keep(struct ldb_message *msg, const char *const *attrs)
{
	unsigned kept = 0;

	if (attrs == NULL || ldb_attr_in_list(attrs, "*")) {
		return;
	}
	for (unsigned i = 0; i < msg->num_elements; i++) {
		if (ldb_attr_in_list(attrs, msg->elements[i].name)) {
			msg->elements[kept++] = msg->elements[i];
		}
	}
	msg->num_elements = kept;
}

void fast_message_drop(struct ldb_message *msg, const struct fast_attrs *attrs)
{
	unsigned kept = 0;

	if (attrs->count == 0) {
		return;
	}
	for (unsigned i = 0; i < msg->num_elements; i++) {
		if (!fast_attrs_has(attrs, fast_name(msg->elements[i].name))) {
			msg->elements[kept++] = msg->elements[i];
		}
	}
	msg->num_elements = kept;
}
