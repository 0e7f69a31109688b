/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/code.h"

#include <inttypes.h>
#include <stdio.h>

#include "ldb-fast/samba/fingerprint.h"
#include "ldb-fast/samba/release.h"

/* Debian's builds for amd64. `ldb-fast status --json` gives a build's names. */
static const char *const known[] = {
	/* 4.17.12, bookworm */
	"direct:8e5dd8ecf7ffc4bb",
	"dsdb_paged_results:523f7d5f95610551",
	"aclread:75fa1ea8956e4070",
	"operational:f635e6f1178a4b56",
	/* 4.22.6, bookworm-backports */
	"direct:d63ea6e8dda2f73b",
	"dsdb_paged_results:71a4000ef108a95c",
	"aclread:74f935bdd9b838a6",
	"operational:f83fbe6a9edb9c84",
	/* 4.22.11, trixie */
	"direct:0a211516b351dd5d",
	"dsdb_paged_results:f281108811b862ed",
	"aclread:3f37ab9a55bb6ac8",
	"operational:ff4e2611366a407d",
	/* 4.25.4, trixie-backports */
	"direct:59aaa783a6d64c06",
	"dsdb_paged_results:b4275e0363a5a093",
	"aclread:7e2db326dbacf8ed",
	"operational:db899bc2adb20aab",
};

static uint64_t fingerprint_of(struct ldb_module *module)
{
	return fast_fingerprint(ldb_module_get_ops(module),
				fast_release.ldb_version);
}

/* Of every module of Samba's below this one that takes a search. */
static uint64_t fingerprint_below(struct ldb_module *module)
{
	uint64_t all = 0;

	for (struct ldb_module *at = ldb_module_next(module); at != NULL;
	     at = ldb_module_next(at)) {
		const struct ldb_module_ops *ops = ldb_module_get_ops(at);
		uint64_t one = 0;

		if (ops->search == NULL ||
		    strncmp(ops->name, "fast_", 5) == 0) {
			continue;
		}
		one = fingerprint_of(at);
		if (one == 0) {
			return 0;
		}
		all = fast_hash(&one, sizeof(one), all);
		if (strcmp(ops->name, "partition") == 0) {
			return all;
		}
	}
	return 0;
}

/* The direct path begins below rootdse. */
static const struct {
	const char *module;
	const char *name;
	uint64_t (*fingerprint)(struct ldb_module *module);
} bypassed[] = {
	{"rootdse", "direct", fingerprint_below},
	{"dsdb_paged_results", "dsdb_paged_results", fingerprint_of},
	{"aclread", "aclread", fingerprint_of},
	{"operational", "operational", fingerprint_of},
};

bool fast_code_of(struct ldb_module *module, struct fast_code *code)
{
	/* libldb registers a name once, and never unloads a module. */
	static _Atomic uint64_t fingerprints[FAST_ARRAY_SIZE(bypassed)];

	for (size_t i = 0; i < FAST_ARRAY_SIZE(bypassed); i++) {
		uint64_t fingerprint = fingerprints[i];

		if (strcmp(ldb_module_get_name(module), bypassed[i].module) !=
		    0) {
			continue;
		}
		if (fingerprint == 0) {
			fingerprint = bypassed[i].fingerprint(module);
			fingerprints[i] = fingerprint;
		}
		(void)snprintf(code->name, sizeof(code->name), "%s:%016" PRIx64,
			       bypassed[i].name, fingerprint);
		return fingerprint != 0;
	}
	return false;
}

struct fast_code fast_code_of_series(void)
{
	struct fast_code code;

	(void)snprintf(code.name, sizeof(code.name), "series:%s",
		       fast_release.series);
	return code;
}

bool fast_code_is_known(const struct fast_code *code)
{
	for (size_t i = 0; i < FAST_ARRAY_SIZE(known); i++) {
		if (strcmp(known[i], code->name) == 0) {
			return true;
		}
	}
	return false;
}
