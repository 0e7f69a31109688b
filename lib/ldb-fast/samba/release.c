/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/release.h"

#include <stdio.h>
#include <stdlib.h>

#include "ldb-fast/samba/image.h"
#include "ldb-fast/samba/libldb.h"

/* ldb 2.N came with Samba 4.(N + 11), until it stopped at 2.11. */
#define SERIES_OF_LDB_2_0 11
#define LAST_LDB_MINOR 11

struct fast_release fast_release;

static const char *unfit = "libldb has not loaded the plug-in";

/* Returns N of Samba 4.N, or 0. */
static unsigned long find_series(const char *ldb_version)
{
	unsigned long minor = 0;
	const char *rest = NULL;

	if (strncmp(ldb_version, "2.", 2) != 0) {
		return 0;
	}
	minor = strtoul(ldb_version + 2, NULL, 10);
	if (minor < LAST_LDB_MINOR) {
		return minor + SERIES_OF_LDB_2_0;
	}
	/* A private library's symbols are tagged SAMBA_4.22.11_... */
	rest = fast_image_version(*(void **)&fast_stock.read_key, "SAMBA_4.");
	return rest == NULL ? 0 : strtoul(rest, NULL, 10);
}

static unsigned long newest_series(void)
{
#ifdef LDB_FAST_TESTING
	const char *lowered = getenv("LDB_FAST_TEST_NEWEST_SERIES");

	if (lowered != NULL) {
		return strtoul(lowered, NULL, 10);
	}
#endif
	return FAST_NEWEST_SERIES;
}

bool fast_release_load(const char *ldb_version)
{
	struct fast_release *release = &fast_release;
	unsigned long series = 0;

	unfit = fast_stock_find();
	series = find_series(ldb_version);
	(void)snprintf(release->ldb_version, sizeof(release->ldb_version), "%s",
		       ldb_version);
	if (series != 0) {
		(void)snprintf(release->series, sizeof(release->series),
			       "4.%lu", series);
	}
	release->is_newer = series > newest_series();
	if (series != 0 && series < FAST_OLDEST_SERIES) {
		unfit = "Samba is older than 4.17";
	} else if (series == 0 && unfit == NULL) {
		unfit = "libldb is from no Samba series that this build can "
			"name";
	}
	return unfit == NULL;
}

const char *fast_release_unfit(void)
{
	return unfit != NULL ? unfit : fast_stock_prove();
}
