/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The text of a stored link: <GUID=...>;<RMD_...=...>;<SID=...>;DN */
#ifndef LDB_FAST_VALUE_LINK_H
#define LDB_FAST_VALUE_LINK_H

#include "ldb-fast/samba/dn_syntax.h"
#include "ldb-fast/samba/token.h"
#include "ldb-fast/util/bytes.h"

/* The length of "<GUID=...>;". */
#define FAST_LINK_GUID_PART 44U

/* The parts point into the value. */
struct fast_link {
	uint8_t guid[16];
	struct ldb_val sid_part; /* "<SID=...>;", or empty */
	struct ldb_val dn;
};

/* False unless the value is spelt as Samba writes it. */
bool fast_link_split(struct ldb_val value, struct fast_link *link);

/* The DN alone, which is not validated. Empty if that takes parsing. */
struct ldb_val fast_link_dn(struct ldb_val value);

/* The GUID alone. False unless that much is spelt as Samba writes it. */
bool fast_link_guid(struct ldb_val value, uint8_t guid[16]);

/*
 * Reads the "<SID=...>" at the start of text, as the database stores SIDs.
 * Returns its length: 0 unless it is spelt as Samba writes it.
 */
size_t fast_link_sid(struct ldb_val text, uint8_t sid[FAST_SID_MAX]);

#define FAST_LINK_HEX_MAX \
	(sizeof("<GUID=>;<SID=>;") + (size_t)2 * (16 + FAST_SID_MAX))

/*
 * Writes what comes before the DN in an extended DN of type 0, which is in hex.
 * Returns its length, or 0 if that takes parsing.
 */
size_t fast_link_hex(const struct fast_link *link,
		     uint8_t out[FAST_LINK_HEX_MAX]);

/* Its RMD_FLAGS, in any spelling. */
uint32_t fast_link_flags(struct ldb_val value);

static inline bool fast_link_is_removed(struct ldb_val value)
{
	return (fast_link_flags(value) & FAST_LINK_REMOVED) != 0;
}

#endif
