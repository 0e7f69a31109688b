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

/* One walk gives a filter's hash, and its text too if there is a line. */
struct walk {
	struct fast_line *line;
	bool values;
	unsigned budget; /* of nodes */
};

static inline void print(const struct walk *w, const char *text)
{
	if (w->line != NULL) {
		fast_line_add(w->line, text);
	}
}

static inline void print_name(struct fast_line *line, const char *name)
{
	if (line != NULL && name != NULL) {
		fast_line_escape(line, name, strnlen(name, MAX_NAME),
				 NAME_SPECIALS);
	}
}

static inline void print_value(const struct walk *w,
			       const struct ldb_val *value)
{
	if (w->values) {
		fast_line_escape(w->line, value->data, value->length,
				 VALUE_SPECIALS);
	} else {
		print(w, "?");
	}
}

static uint64_t walk_substring(const struct walk *w,
			       const struct ldb_parse_tree *tree, uint64_t hash)
{
	struct ldb_val *const *chunks = tree->u.substring.chunks;
	const bool starts_wild = tree->u.substring.start_with_wildcard != 0;
	const bool ends_wild = tree->u.substring.end_with_wildcard != 0;
	size_t count = 0;

	print(w, starts_wild ? "=*" : "=");
	for (; chunks != NULL && count < MAX_CHUNKS && chunks[count] != NULL;
	     count++) {
		print_value(w, chunks[count]);
		print(w, chunks[count + 1] != NULL || ends_wild ? "*" : "");
	}
	return mix(hash, count << 2 | (size_t)starts_wild << 1 | ends_wild);
}

static uint64_t walk_term(const struct walk *w,
			  const struct ldb_parse_tree *tree)
{
	static const char *const signs[] = {
		[LDB_OP_EQUALITY] = "=",
		[LDB_OP_GREATER] = ">=",
		[LDB_OP_LESS] = "<=",
		[LDB_OP_APPROX] = "~=",
	};
	/* Each kind of term starts with its attribute. */
	const uint64_t hash = mix_name(tree->operation, tree->u.present.attr);

	print_name(w->line, tree->u.present.attr);
	switch (tree->operation) {
	case LDB_OP_PRESENT:
		print(w, "=*");
		return hash;
	case LDB_OP_SUBSTRING:
		return walk_substring(w, tree, hash);
	case LDB_OP_EXTENDED:
		print(w, tree->u.extended.dnAttributes ? ":dn" : "");
		print(w, tree->u.extended.rule_id != NULL ? ":" : "");
		print_name(w->line, tree->u.extended.rule_id);
		print(w, ":=");
		print_value(w, &tree->u.extended.value);
		return mix_name(mix(hash, tree->u.extended.dnAttributes != 0),
				tree->u.extended.rule_id);
	default:
		print(w, signs[tree->operation]);
		print_value(w, &tree->u.comparison.value);
		return hash;
	}
}

static uint64_t walk_node(struct walk *w, const struct ldb_parse_tree *tree,
			  unsigned depth);

static uint64_t walk_list(struct walk *w, const struct ldb_parse_tree *tree,
			  unsigned depth)
{
	const bool has_runs = tree->operation == LDB_OP_OR && !w->values;
	uint64_t hash = mix(0, tree->operation);
	struct fast_line before_run = {0};
	uint64_t previous = 0;
	unsigned i = 0;

	print(w, tree->operation == LDB_OP_OR ? "|" : "&");
	for (; i < tree->u.list.num_elements && w->budget != 0; i++) {
		const uint64_t term =
			walk_node(w, tree->u.list.elements[i], depth + 1);
		const bool repeats = has_runs && i > 0 && term == previous;

		hash = repeats ? hash : mix(hash, term);
		previous = term;
		/* A term is known to repeat only once it has been printed. */
		if (w->line != NULL && repeats) {
			*w->line = before_run;
			print(w, "...");
		} else if (w->line != NULL) {
			before_run = *w->line;
		}
	}
	print(w, i < tree->u.list.num_elements ? "(...)" : "");
	return hash;
}

static uint64_t walk_node(struct walk *w, const struct ldb_parse_tree *tree,
			  unsigned depth)
{
	uint64_t hash = 0;

	w->budget -= w->budget != 0;
	print(w, "(");
	if (tree == NULL || depth >= MAX_DEPTH) {
		print(w, "...");
	} else if (tree->operation == LDB_OP_AND ||
		   tree->operation == LDB_OP_OR) {
		hash = walk_list(w, tree, depth);
	} else if (tree->operation == LDB_OP_NOT) {
		print(w, "!");
		hash = mix(LDB_OP_NOT,
			   walk_node(w, tree->u.isnot.child, depth + 1));
	} else {
		hash = walk_term(w, tree);
	}
	print(w, ")");
	return hash;
}

uint64_t fast_shape_hash(const struct ldb_parse_tree *tree,
			 enum ldb_scope scope)
{
	struct walk w = {.budget = MAX_NODES};
	const uint64_t hash = mix(walk_node(&w, tree, 0), (uint64_t)scope);

	return hash != 0 ? hash : 1;
}

void fast_shape_print(struct fast_line *line, const struct ldb_parse_tree *tree,
		      bool values)
{
	struct walk w = {.line = line, .values = values, .budget = MAX_NODES};

	walk_node(&w, tree, 0);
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

static void print_changes(struct fast_line *line, const struct ldb_message *msg)
{
	const char *previous = "";

	for (unsigned i = 0; i < msg->num_elements && !line->full; i++) {
		const char *name = msg->elements[i].name;

		if (name != NULL && strcasecmp(name, previous) != 0) {
			fast_line_add(line, previous[0] ? "," : " ");
			print_name(line, name);
			previous = name;
		}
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
	const char *kind = NULL;

	if (req == NULL) {
		fast_line_add(line, "no write");
	} else if (req->operation != LDB_EXTENDED) {
		kind = ldb_dn_get_rdn_name(fast_write_dn(req));
		fast_line_add(line, verbs[req->operation]);
		print_name(line, kind);
		fast_line_add(line, kind != NULL ? "=?" : "?");
		if (req->operation == LDB_MODIFY) {
			print_changes(line, req->op.mod.message);
		}
	} else if (strcmp(req->op.extended.oid, FAST_OID_REPLICATED_OBJECTS) ==
		   0) {
		fast_line_add(line, "replicate");
	} else {
		fast_line_add(line, "extended ");
		print_name(line, req->op.extended.oid);
	}
}

const char *fast_scope_name(enum ldb_scope scope)
{
	if (scope == LDB_SCOPE_BASE) {
		return "base";
	}
	return scope == LDB_SCOPE_ONELEVEL ? "one" : "sub";
}
