/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/stats/shape.h"

#include "ldb-fast/samba/oids.h"
#include "ldb-fast/util/bytes.h"

/* What lies beyond these is no part of a shape. */
#define MAX_DEPTH 24
#define MAX_NODES 2048
#define MAX_NAME 128
#define MAX_CHUNKS 16

/* Setting this bit in every byte folds the case of ASCII letters. */
#define CASE_BITS UINT64_C(0x2020202020202020)
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

#define VALUE_SPECIALS "()*"
#define NAME_SPECIALS "()*&|!=<>~:? "

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * GOLDEN_RATIO;
	return hash ^ (hash >> 32);
}

/* Names are short, and folding a copy for xxHash would cost more than this. */
static uint64_t mix_name(uint64_t hash, const char *name)
{
	const uint8_t *bytes = (const uint8_t *)name;
	size_t length = name == NULL ? 0 : strnlen(name, MAX_NAME);
	uint64_t last = 0;

	hash += length << 8;
	if (length >= sizeof(last)) {
		for (size_t i = 0; i + sizeof(last) < length;
		     i += sizeof(last)) {
			hash = mix(hash, fast_load64(bytes + i) | CASE_BITS);
		}
		last = fast_load64(bytes + length - sizeof(last));
	} else {
		for (size_t i = 0; i < length; i++) {
			last = last << 8 | bytes[i];
		}
	}
	return mix(hash, last | CASE_BITS);
}

static size_t count_chunks(const struct ldb_parse_tree *tree)
{
	struct ldb_val *const *chunks = tree->u.substring.chunks;
	size_t count = 0;

	while (chunks != NULL && count < MAX_CHUNKS && chunks[count] != NULL) {
		count++;
	}
	return count;
}

static uint64_t hash_node(const struct ldb_parse_tree *tree, unsigned depth,
			  unsigned *budget);

static uint64_t hash_list(const struct ldb_parse_tree *tree, unsigned depth,
			  unsigned *budget)
{
	uint64_t hash = mix(0, tree->operation);
	uint64_t previous = 0;

	for (unsigned i = 0; i<tree->u.list.num_elements && * budget> 0; i++) {
		uint64_t term =
			hash_node(tree->u.list.elements[i], depth + 1, budget);

		if (tree->operation == LDB_OP_AND || term != previous) {
			hash = mix(hash, term);
		}
		previous = term;
	}
	return hash;
}

static uint64_t hash_node(const struct ldb_parse_tree *tree, unsigned depth,
			  unsigned *budget)
{
	uint64_t hash = 0;

	if (*budget == 0) {
		return 0;
	}
	(*budget)--;
	if (tree == NULL || depth >= MAX_DEPTH) {
		return 0;
	}
	hash = tree->operation;
	switch (tree->operation) {
	case LDB_OP_AND:
	case LDB_OP_OR:
		return hash_list(tree, depth, budget);
	case LDB_OP_NOT:
		return mix(hash,
			   hash_node(tree->u.isnot.child, depth + 1, budget));
	case LDB_OP_EQUALITY:
		return mix_name(hash, tree->u.equality.attr);
	case LDB_OP_GREATER:
	case LDB_OP_LESS:
	case LDB_OP_APPROX:
		return mix_name(hash, tree->u.comparison.attr);
	case LDB_OP_PRESENT:
		return mix_name(hash, tree->u.present.attr);
	case LDB_OP_SUBSTRING:
		hash = mix(mix_name(hash, tree->u.substring.attr),
			   count_chunks(tree));
		return mix(
			hash,
			(tree->u.substring.start_with_wildcard ? 1 : 0) |
				(tree->u.substring.end_with_wildcard ? 2 : 0));
	case LDB_OP_EXTENDED:
		hash = mix(mix_name(hash, tree->u.extended.attr),
			   tree->u.extended.dnAttributes != 0);
		return mix_name(hash, tree->u.extended.rule_id);
	}
	return hash;
}

uint64_t fast_shape_hash(const struct ldb_parse_tree *tree,
			 enum ldb_scope scope)
{
	unsigned budget = MAX_NODES;
	uint64_t hash = hash_node(tree, 0, &budget);

	hash = mix(hash, (uint64_t)scope);
	return hash != 0 ? hash : 1;
}

struct printer {
	struct fast_line *line;
	bool values;
	unsigned budget; /* of nodes to hash, in looking for runs */
};

static void print_name(struct printer *out, const char *name)
{
	if (name != NULL) {
		fast_line_escape(out->line, name, strnlen(name, MAX_NAME),
				 NAME_SPECIALS);
	}
}

static void print_value(struct printer *out, const struct ldb_val *value)
{
	if (out->values) {
		fast_line_escape(out->line, value->data, value->length,
				 VALUE_SPECIALS);
	} else {
		fast_line_add(out->line, "?");
	}
}

static void print_test(struct printer *out, const char *name, const char *sign,
		       const struct ldb_val *value)
{
	print_name(out, name);
	fast_line_add(out->line, sign);
	if (value != NULL) {
		print_value(out, value);
	}
}

static void print_substring(struct printer *out,
			    const struct ldb_parse_tree *tree)
{
	size_t count = count_chunks(tree);

	print_test(out, tree->u.substring.attr,
		   tree->u.substring.start_with_wildcard ? "=*" : "=", NULL);
	for (size_t i = 0; i < count; i++) {
		print_value(out, tree->u.substring.chunks[i]);
		if (i + 1 < count || tree->u.substring.end_with_wildcard) {
			fast_line_add(out->line, "*");
		}
	}
}

static void print_extended(struct printer *out,
			   const struct ldb_parse_tree *tree)
{
	print_test(out, tree->u.extended.attr,
		   tree->u.extended.dnAttributes ? ":dn" : "", NULL);
	if (tree->u.extended.rule_id != NULL) {
		fast_line_add(out->line, ":");
	}
	print_test(out, tree->u.extended.rule_id,
		   ":=", &tree->u.extended.value);
}

static void print_node(struct printer *out, const struct ldb_parse_tree *tree,
		       unsigned depth);

static void print_list(struct printer *out, const struct ldb_parse_tree *tree,
		       unsigned depth)
{
	bool collapse = tree->operation == LDB_OP_OR && !out->values;
	uint64_t previous = 0;
	bool in_run = false;

	fast_line_add(out->line, tree->operation == LDB_OP_OR ? "|" : "&");
	for (unsigned i = 0; i < tree->u.list.num_elements && !out->line->full;
	     i++) {
		const struct ldb_parse_tree *term = tree->u.list.elements[i];
		uint64_t hash =
			collapse ? hash_node(term, depth + 1, &out->budget) : 0;
		bool spent = collapse && out->budget == 0;
		bool repeats = spent || (collapse && i > 0 && hash == previous);

		if (!repeats) {
			print_node(out, term, depth + 1);
		} else if (!in_run) {
			fast_line_add(out->line, "...");
		}
		if (spent) {
			break;
		}
		in_run = repeats;
		previous = hash;
	}
}

static void print_node(struct printer *out, const struct ldb_parse_tree *tree,
		       unsigned depth)
{
	if (tree == NULL || depth >= MAX_DEPTH) {
		fast_line_add(out->line, "(...)");
		return;
	}
	fast_line_add(out->line, "(");
	switch (tree->operation) {
	case LDB_OP_AND:
	case LDB_OP_OR:
		print_list(out, tree, depth);
		break;
	case LDB_OP_NOT:
		fast_line_add(out->line, "!");
		print_node(out, tree->u.isnot.child, depth + 1);
		break;
	case LDB_OP_EQUALITY:
		print_test(out, tree->u.equality.attr, "=",
			   &tree->u.equality.value);
		break;
	case LDB_OP_GREATER:
		print_test(out, tree->u.comparison.attr,
			   ">=", &tree->u.comparison.value);
		break;
	case LDB_OP_LESS:
		print_test(out, tree->u.comparison.attr,
			   "<=", &tree->u.comparison.value);
		break;
	case LDB_OP_APPROX:
		print_test(out, tree->u.comparison.attr,
			   "~=", &tree->u.comparison.value);
		break;
	case LDB_OP_PRESENT:
		print_test(out, tree->u.present.attr, "=*", NULL);
		break;
	case LDB_OP_SUBSTRING:
		print_substring(out, tree);
		break;
	case LDB_OP_EXTENDED:
		print_extended(out, tree);
		break;
	}
	fast_line_add(out->line, ")");
}

void fast_shape_print(struct fast_line *line, const struct ldb_parse_tree *tree,
		      bool values)
{
	/* A node is hashed once for each OR above it. */
	struct printer out = {
		.line = line,
		.values = values,
		.budget = 4 * MAX_NODES,
	};

	print_node(&out, tree, 0);
}

char *fast_shape_text(TALLOC_CTX *mem_ctx, const struct ldb_parse_tree *tree,
		      bool values)
{
	char buffer[FAST_SHAPE_TEXT_MAX];
	struct fast_line line = fast_line_in(buffer, sizeof(buffer));

	fast_shape_print(&line, tree, values);
	return talloc_strdup(mem_ctx, buffer);
}

struct ldb_dn *fast_write_dn(const struct ldb_request *req)
{
	switch (req == NULL ? LDB_EXTENDED : req->operation) {
	case LDB_ADD:
		return req->op.add.message->dn;
	case LDB_MODIFY:
		return req->op.mod.message->dn;
	case LDB_DELETE:
		return req->op.del.dn;
	case LDB_RENAME:
		return req->op.rename.olddn;
	default:
		return NULL;
	}
}

static void print_changes(struct printer *out, const struct ldb_message *msg)
{
	const char *previous = "";

	for (unsigned i = 0; i < msg->num_elements && !out->line->full; i++) {
		const char *name = msg->elements[i].name;

		if (name != NULL && strcasecmp(name, previous) != 0) {
			fast_line_add(out->line, previous[0] ? "," : " ");
			print_name(out, name);
			previous = name;
		}
	}
}

static void print_operation(struct printer *out, const char *oid)
{
	if (strcmp(oid, FAST_OID_REPLICATED_OBJECTS) == 0) {
		fast_line_add(out->line, "replicate");
	} else {
		fast_line_add(out->line, "extended ");
		print_name(out, oid);
	}
}

void fast_write_shape_print(struct fast_line *line,
			    const struct ldb_request *req)
{
	static const char *const verbs[] = {
		[LDB_ADD] = "add ",
		[LDB_MODIFY] = "modify ",
		[LDB_DELETE] = "delete ",
		[LDB_RENAME] = "rename ",
	};
	struct printer out = {.line = line};
	const char *kind = NULL;

	if (req == NULL) {
		fast_line_add(line, "no write");
		return;
	}
	if (req->operation == LDB_EXTENDED) {
		print_operation(&out, req->op.extended.oid);
		return;
	}
	kind = ldb_dn_get_rdn_name(fast_write_dn(req));
	fast_line_add(line, verbs[req->operation]);
	print_name(&out, kind);
	fast_line_add(line, kind != NULL ? "=?" : "?");
	if (req->operation == LDB_MODIFY) {
		print_changes(&out, req->op.mod.message);
	}
}

const char *fast_scope_name(enum ldb_scope scope)
{
	if (scope == LDB_SCOPE_BASE) {
		return "base";
	}
	return scope == LDB_SCOPE_ONELEVEL ? "one" : "sub";
}
