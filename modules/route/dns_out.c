/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/route/dns_out.h"

#include "ldb-fast/session/request.h"

static const char dn_attribute[] = "distinguishedName";

static int form_of(const struct fast_controls *controls)
{
	const struct ldb_control *control =
		controls->of[FAST_CONTROL_EXTENDED_DN];
	const struct ldb_extended_dn_control *data = NULL;

	if (control == NULL) {
		control = controls->of[FAST_CONTROL_STORAGE_FORMAT];
	}
	if (control == NULL) {
		return FAST_DN_PLAIN;
	}
	data = control->data;
	return data == NULL ? 0 : data->type;
}

static bool ask_for_identifiers(TALLOC_CTX *mem_ctx, struct fast_dns_out *out)
{
	const char **attrs = NULL;
	unsigned count = 0;

	if (out->asked == NULL || ldb_attr_in_list(out->asked, "*")) {
		return true;
	}
	out->added_guid = !ldb_attr_in_list(out->asked, "objectGUID");
	out->added_sid = !ldb_attr_in_list(out->asked, "objectSid");
	while (out->asked[count] != NULL) {
		count++;
	}
	attrs = talloc_array(mem_ctx, const char *, count + 3);
	if (attrs == NULL) {
		return false;
	}
	memcpy(attrs, out->asked, count * sizeof(*attrs));
	attrs[count] = "objectGUID";
	attrs[count + 1] = "objectSid";
	attrs[count + 2] = NULL;
	out->attrs = attrs;
	return true;
}

bool fast_dns_out_prepare(TALLOC_CTX *mem_ctx, struct fast_dns_out *out,
			  struct fast_session *session, struct ldb_request *req,
			  const struct fast_controls *controls)
{
	out->links.session = session;
	out->links.req = req;
	out->links.form = form_of(controls);
	out->asked = out->attrs = req->op.search.attrs;
	out->schema = fast_session_schema(session);
	/* A callback can make another context reload the schema. */
	if (out->schema == NULL || !fast_dn_syntaxes_are_known(out->schema) ||
	    talloc_reference(mem_ctx, out->schema->schema) == NULL) {
		return false;
	}
	return out->links.form == FAST_DN_PLAIN ||
	       ask_for_identifiers(mem_ctx, out);
}

static int extend_dn(const struct fast_dns_out *out, struct ldb_message *msg)
{
	const struct ldb_val *guid = ldb_msg_find_ldb_val(msg, "objectGUID");
	const struct ldb_val *sid = ldb_msg_find_ldb_val(msg, "objectSid");
	int ret = LDB_SUCCESS;

	if (guid == NULL) {
		ldb_set_errstring(out->links.session->ldb,
				  "Did not find objectGUID to inject into "
				  "extended DN");
		return fast_give_up(out->links.session, FAST_FALLBACK_ENTRY);
	}
	ret = ldb_dn_set_extended_component(msg->dn, "GUID", guid);
	if (ret == LDB_SUCCESS && sid != NULL) {
		ret = ldb_dn_set_extended_component(msg->dn, "SID", sid);
	}
	if (out->added_guid) {
		ldb_msg_remove_attr(msg, "objectGUID");
	}
	if (out->added_sid && sid != NULL) {
		ldb_msg_remove_attr(msg, "objectSid");
	}
	return ret;
}

/* Like Samba, this moves distinguishedName to the end of the message. */
static int extend_dn_attribute(const struct fast_dns_out *out,
			       struct ldb_message *msg)
{
	char *text = NULL;

	if (ldb_msg_find_ldb_val(msg, dn_attribute) == NULL) {
		return LDB_SUCCESS;
	}
	ldb_msg_remove_attr(msg, dn_attribute);
	text = ldb_dn_get_extended_linearized(msg, msg->dn, out->links.form);
	return text == NULL ? LDB_ERR_OPERATIONS_ERROR
			    : ldb_msg_add_steal_string(msg, dn_attribute, text);
}

int fast_dns_out(struct fast_dns_out *out, struct ldb_message *msg)
{
	int ret = LDB_SUCCESS;
	unsigned kept = 0;

	if (out->links.form != FAST_DN_PLAIN) {
		ret = extend_dn(out, msg);
		if (ret == LDB_SUCCESS) {
			ret = extend_dn_attribute(out, msg);
		}
	}
	for (unsigned i = 0; i < msg->num_elements && ret == LDB_SUCCESS; i++) {
		struct ldb_message_element *el = &msg->elements[i];
		struct fast_dn_syntax syntax;

		if (fast_dn_syntax_of(out->schema, el->name, &syntax) &&
		    strcasecmp(el->name, dn_attribute) != 0) {
			syntax.may_hide =
				syntax.may_hide &&
				!ldb_attr_in_list(out->asked, el->name);
			ret = fast_links_rewrite(&out->links, msg, el, &syntax);
			if (el->num_values == 0) {
				continue;
			}
		}
		msg->elements[kept++] = *el;
	}
	if (ret == LDB_SUCCESS) {
		msg->num_elements = kept;
	}
	return ret;
}
