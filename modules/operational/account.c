/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Follows Samba's operational.c: construct_msds_keyversionnumber(),
 * construct_msds_user_account_control_computed() and
 * get_msds_user_password_expiry_time_computed(). Their own lookups start in the
 * middle of the stack, so recall does not see them.
 */
#include "modules/operational/account.h"

#include <inttypes.h>

#include "ldb-fast/pin/pin.h"
#include "ldb-fast/snapshot/entry.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/value/dn.h"

#define FOLD_BUFFER 256

/* Of userAccountControl. */
#define UF_TRUST_ACCOUNTS 0x3800U
#define UF_DONT_EXPIRE_PASSWD 0x10000U
#define UF_SMARTCARD_REQUIRED 0x40000U
#define UF_PASSWORD_EXPIRED 0x800000U

/* Times are in tenths of a microsecond since 1601, and ages are negative. */
#define SECOND INT64_C(10000000)
#define DAY (86400 * SECOND)
#define UNIX_EPOCH (INT64_C(11644473600) * SECOND)
#define NEVER INT64_MAX

/* replPropertyMetaData: a version, a count, and then one item an attribute. */
#define METADATA_HEAD 16U
#define METADATA_ITEM 48U
#define ATTID_UNICODE_PWD 0x9005aU

static const struct fast_partition *find_domain(struct fast_session *session)
{
	const struct fast_partitions *all = fast_partitions_of(session);
	struct ldb_dn *dn = ldb_get_default_basedn(session->ldb);
	const char *fold = dn == NULL ? NULL : ldb_dn_get_casefold(dn);

	for (size_t i = 0; all != NULL && fold != NULL && i < all->count; i++) {
		if (fast_same(all->items[i].fold, fast_text(fold))) {
			return &all->items[i];
		}
	}
	return NULL;
}

static bool may_have_settings_objects(const struct fast_partition *domain)
{
	char fold[FOLD_BUFFER];
	struct fast_key key;
	const int len = snprintf(fold, sizeof(fold),
				 "CN=PASSWORD SETTINGS CONTAINER,CN=SYSTEM,%s",
				 (const char *)domain->fold.data);

	return (size_t)len >= sizeof(fold) ||
	       fast_postings_first(
		       domain->file->snapshot.txn,
		       fast_key_dn(&key, &domain->file->snapshot.meta,
				   FAST_TAG_PARENT, fast_text(fold))) != 0;
}

static bool read_max_age(const struct fast_partition *domain, int64_t *age)
{
	static const char name[] = "maxPwdAge";
	struct fast_entry *entry = fast_entry_new();
	struct ldb_message_element el;
	const struct ldb_message msg = {.num_elements = 1, .elements = &el};
	struct fast_row row;
	bool ok = entry != NULL && fast_snapshot_find(&domain->file->snapshot,
						      domain->fold, &row);

	if (ok) {
		fast_entry_select(entry, &row);
		ok = fast_entry_find(entry, fast_name(name), &el) &&
		     el.num_values == 1;
	}
	if (ok) {
		*age = ldb_msg_find_attr_as_int64(&msg, name, 0);
	}
	fast_entry_free(entry);
	return ok;
}

bool fast_policy_read(struct fast_session *session, struct fast_policy *policy)
{
	const struct fast_partition *domain =
		fast_can(session, FAST_CAN_CONSTRUCT_FOR_LOGON)
			? find_domain(session)
			: NULL;
	int64_t age = 0;

	if (domain == NULL || fast_pin(domain->file) != FAST_ANSWERED ||
	    may_have_settings_objects(domain) || !read_max_age(domain, &age) ||
	    fast_pin_check(domain->file) != FAST_ANSWERED) {
		return false;
	}
	*policy = (struct fast_policy){domain, age};
	/* Older series take an age of up to a day to mean no limit. */
	return age < -DAY || age >= -1;
}

bool fast_add_key_version(struct ldb_message *msg, const char *name)
{
	const struct ldb_val *blob =
		ldb_msg_find_ldb_val(msg, "replPropertyMetaData");

	if (blob == NULL) {
		return true;
	}
	if (blob->length < METADATA_HEAD ||
	    le32toh(fast_load32(blob->data)) != 1 ||
	    blob->length - METADATA_HEAD !=
		    (uint64_t)le32toh(fast_load32(blob->data + 8)) *
			    METADATA_ITEM) {
		return false;
	}
	for (size_t at = METADATA_HEAD; at < blob->length;
	     at += METADATA_ITEM) {
		const uint8_t *item = blob->data + at;

		if (le32toh(fast_load32(item)) == ATTID_UNICODE_PWD) {
			return ldb_msg_add_fmt(
				       msg, name, "%d",
				       (int)le32toh(fast_load32(item + 4))) ==
			       LDB_SUCCESS;
		}
	}
	return true;
}

static bool is_in_domain(struct fast_session *session,
			 const struct fast_policy *policy, struct ldb_dn *dn)
{
	const struct fast_partitions *all = fast_partitions_of(session);
	uint8_t buffer[FOLD_BUFFER];
	const struct ldb_val fold =
		fast_dn_fold(&session->syntaxes, dn, buffer, sizeof(buffer));

	return all != NULL && fold.data != NULL &&
	       fast_partition_holding(all, fast_text(ldb_dn_get_linearized(dn)),
				      fold) == policy->domain;
}

/* Whether a smart card account's password expires depends on the series. */
static bool find_expiry(struct fast_session *session,
			const struct fast_policy *policy,
			const struct ldb_message *msg, int64_t *expiry)
{
	const uint32_t flags =
		ldb_msg_find_attr_as_uint(msg, "userAccountControl", 0);
	const int64_t set = ldb_msg_find_attr_as_int64(msg, "pwdLastSet", 0);
	const int64_t age = policy->max_password_age;

	if ((flags & UF_SMARTCARD_REQUIRED) != 0 ||
	    !is_in_domain(session, policy, msg->dn)) {
		return false;
	}
	*expiry = NEVER;
	if ((flags & (UF_TRUST_ACCOUNTS | UF_DONT_EXPIRE_PASSWD)) != 0) {
		return true;
	}
	if (set == 0) {
		*expiry = 0;
	} else if (set > 0 && age < -1 && age != INT64_MIN &&
		   set < NEVER + age) {
		*expiry = set - age;
	}
	return true;
}

bool fast_add_password_expiry(struct fast_session *session,
			      const struct fast_policy *policy,
			      struct ldb_message *msg, const char *name)
{
	int64_t expiry = 0;

	return find_expiry(session, policy, msg, &expiry) &&
	       ldb_msg_add_fmt(msg, name, "%" PRId64, expiry) == LDB_SUCCESS;
}

/*
 * From Samba 4.21 the KDC gives its modules the time of the packet, and they go
 * by that. Older series go by the clock, so we answer only where both agree.
 */
static bool has_expired_alike(struct ldb_context *ldb, int64_t expiry,
			      int64_t now)
{
	const unsigned long long *given =
		talloc_get_type(ldb_get_opaque(ldb, "dsdb_gmsa_time_opaque"),
				unsigned long long);

	return given == NULL || ((uint64_t)expiry < *given) == (expiry < now);
}

bool fast_add_account_control(struct fast_session *session,
			      const struct fast_policy *policy,
			      struct ldb_message *msg, const char *name)
{
	const int64_t now = UNIX_EPOCH + time(NULL) * SECOND;
	int64_t expiry = 0;

	if (ldb_msg_find_attr_as_int64(msg, "lockoutTime", 0) != 0 ||
	    !find_expiry(session, policy, msg, &expiry) ||
	    !has_expired_alike(session->ldb, expiry, now)) {
		return false;
	}
	/* Newer series read the clock to the microsecond. */
	if (expiry >= now && expiry - now < 2 * SECOND) {
		return false;
	}
	return ldb_msg_add_fmt(msg, name, "%u",
			       expiry < now ? UF_PASSWORD_EXPIRED : 0) ==
	       LDB_SUCCESS;
}
