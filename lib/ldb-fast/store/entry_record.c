/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/entry_record.h"

#include "ldb-fast/store/update.h"

/* Attributes up to this size are always kept, and larger ones while they fit.
 */
#define SMALL 512

static size_t value_bytes(const struct ldb_message_element *el)
{
	size_t size = 0;

	for (unsigned i = 0; i < el->num_values; i++) {
		size += el->values[i].length + 5;
	}
	return size;
}

static enum fast_place place_of(const struct ldb_message *msg,
				const struct ldb_message_element *el,
				struct fast_name name,
				const struct fast_catalogue *catalogue)
{
	const struct fast_attr *attr = fast_catalogue_find(catalogue, name);

	if ((attr != NULL && (attr->flags & FAST_ATTR_SECRET) != 0) ||
	    strcasecmp(el->name, "replPropertyMetaData") == 0) {
		return FAST_IN_STOCK;
	}
	if (strcasecmp(el->name, "nTSecurityDescriptor") == 0 &&
	    fast_descriptor_of(msg) == el->values) {
		return FAST_IN_STORE;
	}
	return FAST_IN_RECORD;
}

static uint8_t *put_values(uint8_t *at, const struct ldb_message_element *el)
{
	at = fast_put32(at, el->num_values);
	for (unsigned i = 0; i < el->num_values; i++) {
		const struct ldb_val *value = &el->values[i];

		at = fast_put32(at, (uint32_t)value->length);
		at = fast_put(at, value->data, value->length);
		*at++ = '\0';
	}
	return at;
}

size_t fast_entry_record_write(uint8_t *out, size_t room,
			       const struct ldb_message *msg,
			       const struct fast_catalogue *catalogue)
{
	size_t promised = 4;
	uint8_t *at = NULL;

	for (unsigned i = 0; i < msg->num_elements; i++) {
		size_t size = value_bytes(&msg->elements[i]);

		promised += 8 + strlen(msg->elements[i].name) + 5 +
			    (size <= SMALL ? size : 0);
	}
	if (promised > room || room > UINT16_MAX) {
		return 0;
	}
	at = fast_put32(out, msg->num_elements) + (size_t)msg->num_elements * 8;
	for (unsigned i = 0; i < msg->num_elements; i++) {
		const struct ldb_message_element *el = &msg->elements[i];
		struct fast_name name = fast_name(el->name);
		enum fast_place place = place_of(msg, el, name, catalogue);
		size_t size = value_bytes(el);

		if (place == FAST_IN_RECORD && size > SMALL) {
			if (size > room - promised) {
				place = FAST_IN_STOCK;
			} else {
				promised += size;
			}
		}
		fast_put16(fast_put16(fast_put32(out + 4 + (size_t)i * 8,
						 name.hash),
				      (uint16_t)place),
			   (uint16_t)(at - out));
		at = fast_put(at, el->name, strlen(el->name) + 1);
		at = place == FAST_IN_RECORD ? put_values(at, el)
					     : fast_put32(at, 0);
	}
	return (size_t)(at - out);
}

bool fast_entry_record_field(struct ldb_val record, uint32_t i,
			     struct fast_field *field)
{
	const uint8_t *line = record.data + 4 + (size_t)i * 8;
	const uint8_t *end = record.data + record.length;
	size_t offset = fast_load16(line + 6);
	unsigned place = fast_load16(line + 4);
	const uint8_t *nul = NULL;

	if (offset >= record.length || place > FAST_IN_STOCK) {
		return false;
	}
	nul = memchr(record.data + offset, 0, record.length - offset);
	if (nul == NULL || end - nul < 5) {
		return false;
	}
	*field = (struct fast_field){
		.name = (const char *)record.data + offset,
		.place = (enum fast_place)place,
		.count = fast_load32(nul + 1),
		.packed = fast_val(nul + 5, (size_t)(end - nul) - 5),
	};
	return field->count <= field->packed.length / 5;
}

bool fast_field_values(const struct fast_field *field, struct ldb_val *values)
{
	const uint8_t *at = field->packed.data;
	size_t left = field->packed.length;

	for (uint32_t i = 0; i < field->count; i++) {
		size_t len = left < 5 ? 0 : fast_load32(at);

		if (left < 5 || len > left - 5 || at[4 + len] != '\0') {
			return false;
		}
		values[i] = fast_val(at + 4, len);
		at += len + 5;
		left -= len + 5;
	}
	return true;
}
