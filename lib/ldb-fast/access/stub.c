/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/stub.h"

#include "ldb-fast/snapshot/entry.h"

#define INPUTS 3

struct stub {
	struct ldb_message msg;
	struct ldb_val values[INPUTS];
	struct ldb_message_element elements[];
};

void fast_stub_add(struct ldb_message *msg, const char *name)
{
	msg->elements[msg->num_elements++] =
		(struct ldb_message_element){.name = name};
}

static void add_input(struct stub *stub, const char *name, struct ldb_val value)
{
	unsigned i = stub->msg.num_elements++;

	stub->values[i] = value;
	stub->elements[i] = (struct ldb_message_element){
		.flags = LDB_FLAG_INTERNAL_ACCESS_CHECKED,
		.name = name,
		.num_values = 1,
		.values = &stub->values[i],
	};
}

struct ldb_message *fast_stub_new(TALLOC_CTX *mem_ctx,
				  const struct fast_row *row, unsigned room)
{
	struct stub *stub = talloc_size(
		mem_ctx,
		sizeof(*stub) + (INPUTS + room) * sizeof(stub->elements[0]));
	struct ldb_val descriptor = {0};

	if (stub == NULL || row->class_name.length == 0 ||
	    !fast_entry_descriptor(stub, row, &descriptor)) {
		talloc_free(stub);
		return NULL;
	}
	talloc_set_type(stub, struct ldb_message);
	stub->msg = (struct ldb_message){.elements = stub->elements};
	add_input(stub, "nTSecurityDescriptor", descriptor);
	add_input(stub, "objectClass", row->class_name);
	if ((row->flags & FAST_ROW_HAS_SID) != 0) {
		add_input(stub, "objectSid", row->sid);
	}
	return &stub->msg;
}
