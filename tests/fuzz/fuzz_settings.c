/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The input is connect options, one a line. No value gets out of its range. */
#include "tests/fuzz/fuzz.h"

#include "ldb-fast/process/settings.h"

#define MAX_OPTIONS 32

static const char *from_options(void *options, const char *name)
{
	return fast_option(options, name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *options[MAX_OPTIONS + 1] = {0};
	char *text = strndup((const char *)data, size);
	struct fast_settings *s = NULL;
	char *rest = text;

	for (size_t i = 0; i < MAX_OPTIONS; i++) {
		options[i] = strsep(&rest, "\n");
	}
	s = fast_settings_read(NULL, from_options, options);
	free(text);

	require(s != NULL);
	require(s->cache_size <= FAST_CACHE_SIZE_MAX ||
		s->cache_size == FAST_CACHE_SIZE_AUTO);
	require(s->store_limit <= FAST_CACHE_SIZE_MAX);
	require(s->check_sample <= UINT32_MAX && s->slow_ms <= UINT32_MAX);
	require(s->slow_log == NULL || s->slow_log[0] == '/');
	require(s->shm_directory == NULL || s->shm_directory[0] == '/');
	require(s->errors == NULL ||
		strstr(s->errors, "ldb_fast:") == s->errors);
	/* ASan sees if a list still points into the text. */
	fast_settings_fingerprint(s);
	talloc_free(s);
	return 0;
}
