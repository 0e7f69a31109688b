/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The msDS- attributes that a logon asks for, in the cases on which every Samba
 * series agrees. A domain with password settings objects is not among them.
 */
#ifndef LDB_FAST_MODULES_OPERATIONAL_ACCOUNT_H
#define LDB_FAST_MODULES_OPERATIONAL_ACCOUNT_H

#include "ldb-fast/session/partitions.h"

/* Read afresh for each request, from the state that it is answered from. */
struct fast_policy {
	const struct fast_partition *domain;
	int64_t max_password_age;
};

/* False if the request is to be left to Samba. */
bool fast_policy_read(struct fast_session *session, struct fast_policy *policy);

/* These add the attribute to msg, or return false to have Samba asked. */
bool fast_add_key_version(struct ldb_message *msg, const char *name);
bool fast_add_password_expiry(struct fast_session *session,
			      const struct fast_policy *policy,
			      struct ldb_message *msg, const char *name);
bool fast_add_account_control(struct fast_session *session,
			      const struct fast_policy *policy,
			      struct ldb_message *msg, const char *name);

#endif
