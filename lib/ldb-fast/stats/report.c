/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/stats/report.h"

static void add_name(struct fast_line *line, const char *name)
{
	fast_line_escape(line, name, strnlen(name, FAST_NAME_TEXT), "/=");
}

uint64_t fast_text_hash(const char *text)
{
	const uint64_t hash = fast_hash(text, strlen(text), 0);

	return hash != 0 ? hash : 1;
}

static uint64_t hash_of(const struct fast_line *line)
{
	return line->length == 0 ? 0 : fast_text_hash(line->text);
}

struct fast_who fast_who_of(const struct fast_origin *origin)
{
	struct fast_who who = {.service = origin->service};
	struct fast_line client = fast_line_in(who.client.text, FAST_NAME_TEXT);
	struct fast_line account =
		fast_line_in(who.account.text, FAST_NAME_TEXT);

	fast_line_add(&client, origin->address);
	if (origin->account != NULL) {
		if (origin->domain != NULL && origin->domain[0] != '\0') {
			add_name(&account, origin->domain);
			fast_line_add(&account, "/");
		}
		add_name(&account, origin->account);
	}
	who.client.hash = hash_of(&client);
	who.account.hash = hash_of(&account);
	return who;
}
