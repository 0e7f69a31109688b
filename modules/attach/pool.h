/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Contexts that outlive a client's connection, and serve the next.
 *
 * The LDAP server builds Samba's whole module stack for each client, and again
 * at each bind. The RPC server builds it for each SAMR, LSA or DRSUAPI handle,
 * and for most NETLOGON calls. That is most of the cost of a login. Here the
 * client's own context gets no stack (see front.h). It leases one that has, for
 * itself alone. So a connection still keeps what was read when it was opened,
 * and its cursors and transactions are its own.
 *
 * ON A REVIEWED OR ACCEPTED BUILD the lease lasts as long as the client's
 * context, and serves all its requests.
 *
 * Why nothing passes from one client to the next. A context is leased again
 * only if it has served nothing but plain searches, and all that it read at
 * opening is unchanged. This is what a context holds, in Samba 4.17 to 4.24:
 *
 * 1. The client: the opaques sessionInfo, networkSessionInfo, remoteAddress,
 *    the SASL mechanisms, the referral scheme, and whether the connection is
 *    encrypted. Modules read these afresh for each request, as they must:
 *    Samba's DNS, SAMR and CLDAP servers swap them on live contexts. They are
 *    taken from the connection before each request, and cleared when it ends.
 *    So is every other opaque that was set after opening, such as Samba's
 *    cache.* values, known or not.
 *
 * 2. State of requests: the result sets of dsdb_paged_results and vlv, our
 *    cursors, and what audit_log, group_audit_log, descriptor, repl_meta_data,
 *    linked_attributes, samldb, dns_notify, trust_notify, rootdse, schema_load
 *    and partition keep for a transaction. Only a write, an extended operation
 *    or a control that is not plain makes any, and each spends the context.
 *
 * 3. What is read once, whoever the client is:
 *
 *    samba_dsdb, partition  @MODULES, @SAMBA_DSDB, @ROOTDSE, @PARTITION
 *    aclread, acl           @KLUDGEACL; dSHeuristics, for userPassword
 *    rootdse                dSHeuristics, for anonymous clients; the functional
 *                           levels of the forest, this DC and the domain
 *    show_deleted           whether the recycle bin is enabled
 *    encrypted_secrets      its key file
 *    libldb, schema_load    the naming contexts; the schema's handlers
 *    ldb-fast               the marker
 *
 *    That is all in sam.ldb, the configuration and schema partitions, the
 *    domain's head entry and two files. Any change to any of those ends the
 *    context: see read_state(). Neither server rereads smb.conf.
 *
 * 4. Caches that are keyed by all their inputs: aclread's last parsed security
 *    descriptor, by its bytes; acl's confidential attributes, by the schema;
 *    each backend's @INDEXLIST and @ATTRIBUTES, by its sequence number; and our
 *    verdicts, by the token (access/caller.h).
 *
 * Samba's other modules keep nothing but constants. The error string is reset
 * by each request. A context also ends with age, which bounds what Samba's
 * modules leave allocated on it, and is never used across fork().
 *
 * ON ANY OTHER BUILD that list can't be trusted, so no client's request runs on
 * a leased context. Only a context that the LDAP server opens for the anonymous
 * user gets a lease, and only for what the server asks before it goes back to
 * its main loop: the naming contexts and the query policy. If a request comes
 * later, the lease ends and the connection's context opens its own stack, as on
 * stock. Most clients bind first, which frees that context unopened.
 *
 * So whatever a fix makes a module keep, or makes the server set on a context
 * or a request, is in a context that one client has. The leased context is like
 * those that Samba's servers keep for their own lookups.
 *
 * To lease a context again for the same token would not be safe. Connections
 * with one token differ in address and encryption, and a module may remember
 * what it found on the first request, as show_deleted and aclread do today.
 *
 * Each server has one thread, so the pool has no lock.
 */
#ifndef LDB_FAST_MODULES_ATTACH_POOL_H
#define LDB_FAST_MODULES_ATTACH_POOL_H

#include <ldb_module.h>

#include "ldb-fast/samba/opaques.h"

struct fast_pooled {
	struct ldb_context *ldb;
	bool serves_clients; /* the build is reviewed or accepted */
	bool is_spent;	     /* it will not be leased again */

	/* Private. */
	struct fast_pooled *next_idle;
	bool is_idle;
	unsigned leases;
	struct fast_noted_opaques *opaques; /* at opening, with no client */
	uint64_t state;			    /* at opening */
	const struct fast_file *domain;
	int64_t domain_count; /* its change count when the head was last read */
	uint64_t domain_head; /* a hash */
};

/*
 * For a client's context that is about to connect, with its backend's
 * arguments. The lease has that context's session. NULL if the context had
 * better connect by itself.
 */
struct fast_pooled *fast_pool_lease(struct ldb_context *front, const char *path,
				    struct ldb_module **head);

/* Keeps it or frees it. The connection's context may be gone already. */
void fast_pool_give_back(struct fast_pooled *pooled);

#endif
