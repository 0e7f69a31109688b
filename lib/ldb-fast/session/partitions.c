/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/partitions.h"

#include "ldb-fast/value/dn.h"

static struct fast_file *file_of(const struct fast_session *session,
				 const struct fast_stock_partition *stock)
{
	struct ldb_module *last = stock->above;
	struct fast_file *file = session->files;

	while (ldb_module_next(last) != NULL) {
		last = ldb_module_next(last);
	}
	while (file != NULL && file->backend.module != last) {
		file = file->next;
	}
	return file;
}

static bool describe(struct fast_partitions *partitions,
		     const struct fast_session *session,
		     const struct fast_stock_partition *stock)
{
	struct fast_partition *p = &partitions->items[partitions->count++];
	const char *text = ldb_dn_get_linearized(stock->control->dn);
	const char *fold = ldb_dn_get_casefold(stock->control->dn);

	p->stock = stock;
	p->file = file_of(session, stock);
	if (text == NULL || fold == NULL) {
		return false;
	}
	p->text = fast_text(text);
	p->fold = fast_text(fold);
	return p->file != NULL && p->text.length == p->fold.length;
}

const struct fast_partitions *fast_partitions_of(struct fast_session *session)
{
	struct fast_stock_partition *const *list = NULL;
	struct fast_partitions *made = NULL;
	size_t count = 0;
	size_t files = 0;

	/* Each new partition adds a file, which drops the list. */
	if (session->partitions != NULL || session->stack.incomplete) {
		return session->stack.incomplete ? NULL : session->partitions;
	}
	list = fast_stock_partitions(session->stack.partition);
	while (list != NULL && list[count] != NULL) {
		count++;
	}
	for (const struct fast_file *file = fast_files_with_stores(session);
	     file != NULL; file = file->next) {
		files++;
	}
	/* Samba opens a new partition's file before it lists it. */
	if (count > 0 && count == files) {
		made = talloc_zero_size(
			session, sizeof(*made) + count * sizeof(*made->items));
	}
	for (size_t i = 0; made != NULL && i < count; i++) {
		if (!describe(made, session, list[i])) {
			TALLOC_FREE(made);
		}
	}
	session->partitions = made;
	return made;
}

static bool one_ends_the_other(struct ldb_val a, struct ldb_val b)
{
	const size_t len = FAST_MIN(a.length, b.length);

	return memcmp(a.data + a.length - len, b.data + b.length - len, len) ==
	       0;
}

const struct fast_partition *
fast_partition_holding(const struct fast_partitions *partitions,
		       struct ldb_val text, struct ldb_val fold)
{
	if (text.length != fold.length || fold.length == 0) {
		return NULL;
	}
	for (size_t i = 0; i < partitions->count; i++) {
		const struct fast_partition *p = &partitions->items[i];

		if (fast_dn_within(fold, p->fold)) {
			return p;
		}
		if (!fast_dn_within(p->fold, fold) &&
		    one_ends_the_other(text, p->text)) {
			break;
		}
	}
	return NULL;
}
