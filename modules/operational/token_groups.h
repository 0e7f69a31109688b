/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * tokenGroups and its variants, by one walk of the memberOf links: the same
 * SIDs in the same order as Samba's search for each group would give.
 */
#ifndef LDB_FAST_MODULES_OPERATIONAL_TOKEN_GROUPS_H
#define LDB_FAST_MODULES_OPERATIONAL_TOKEN_GROUPS_H

#include "ldb-fast/session/file.h"

/*
 * Adds the attribute to an account's message, which has its objectSid and
 * primaryGroupID. False, with the message unchanged, in any doubt.
 */
bool fast_token_groups(struct fast_session *session, struct ldb_message *msg,
		       const char *attribute, bool global_and_universal);

/* Whether one of the objectClass values is "group". */
bool fast_classes_have_group(const struct ldb_message_element *classes);

/* Whether the bytes are one whole SID, with a RID. */
bool fast_is_sid(struct ldb_val value);

#endif
