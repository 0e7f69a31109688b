/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Whatever parses as a marker has absolute paths, each from one line. */
#include "tests/fuzz/fuzz.h"

#include "ldb-fast/process/marker.h"

static void check_path(const char *path, struct ldb_val text)
{
	require(path[0] == '/' && strpbrk(path, "\r\n") == NULL);
	require(memmem(text.data, text.length, path, strlen(path)) != NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ldb_val text = fast_val(data, size);
	struct fast_marker *marker = fast_marker_parse(NULL, text);

	if (marker == NULL) {
		return 0;
	}
	check_path(marker->database, text);
	check_path(marker->directory, text);
	if (marker->configfile != NULL) {
		check_path(marker->configfile, text);
	}
	require(!marker->owned_by_root);
	talloc_free(marker);
	return 0;
}
