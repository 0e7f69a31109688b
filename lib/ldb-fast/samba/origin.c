/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/origin.h"

#include <arpa/inet.h>
#include <sys/prctl.h>

#include "ldb-fast/samba/context.h"

/* The start of struct auth_user_info. */
struct user_head {
	const char *account;
	const char *principal;
	uint8_t principal_is_constructed;
	const char *domain;
};

/* The start of struct auth_session_info. */
struct session_head {
	const void *token;
	const void *unix_token;
	const struct user_head *user;
};

/* struct tsocket_address, and the struct samba_sockaddr that it holds. */
struct address {
	const char *location;
	const void *operations;
	const void *held;
};

struct socket_address {
	socklen_t length;
	union {
		struct sockaddr_storage any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
};

const char *fast_service_name(enum fast_service service)
{
	static const char *const names[FAST_SERVICES] = {
		"other",       "LDAP", "KDC", "DNS",	 "RPC",
		"replication", "KCC",  "SMB", "winbind",
	};

	return names[service];
}

/* samba names each process after its service: "ldap(3)", "dns[master]". */
static enum fast_service service_of_process(void)
{
	static const struct {
		const char *name;
		enum fast_service service;
	} processes[] = {
		{"ldap", FAST_SERVICE_LDAP},
		{"cldap", FAST_SERVICE_LDAP},
		{"kdc", FAST_SERVICE_KDC},
		{"krb5kdc", FAST_SERVICE_KDC},
		{"dns", FAST_SERVICE_DNS},
		{"rpc", FAST_SERVICE_RPC},
		{"drepl", FAST_SERVICE_REPLICATION},
		{"kcc", FAST_SERVICE_KCC},
		{"smbd", FAST_SERVICE_SMB},
		{"winbindd", FAST_SERVICE_WINBIND},
		{"wb", FAST_SERVICE_WINBIND},
	};
	char name[17] = "";

	prctl(PR_GET_NAME, name);
	name[strcspn(name, "([:")] = '\0';
	for (size_t i = 0; i < FAST_ARRAY_SIZE(processes); i++) {
		if (strcmp(name, processes[i].name) == 0) {
			return processes[i].service;
		}
	}
	return FAST_SERVICE_OTHER;
}

/*
 * Any member binds to DRSUAPI to translate names. Only another DC gets a
 * context that runs as system on its behalf.
 */
static enum fast_service service_of(struct ldb_context *ldb, bool on_behalf)
{
	struct ldb_context *front = ldb_get_opaque(ldb, FAST_FRONT_OPAQUE);
	struct ldb_context *own = front == NULL ? ldb : front;

	if (fast_context_is_ldap_connection(own)) {
		return FAST_SERVICE_LDAP;
	}
	if (on_behalf &&
	    talloc_check_name(talloc_parent(own),
			      "struct drsuapi_bind_state") != NULL) {
		return FAST_SERVICE_REPLICATION;
	}
	return service_of_process();
}

static void read_address(struct ldb_context *ldb, struct fast_origin *origin)
{
	const struct address *address = talloc_check_name(
		ldb_get_opaque(ldb, "remoteAddress"), "struct tsocket_address");
	const struct socket_address *peer = NULL;
	char *text = origin->address;

	if (address == NULL || talloc_get_size(address) != sizeof(*address)) {
		return;
	}
	peer = talloc_check_name(address->held, "struct samba_sockaddr");
	if (peer == NULL || talloc_get_size(peer) != sizeof(*peer)) {
		return;
	}
	if (peer->any.ss_family == AF_INET) {
		inet_ntop(AF_INET, &peer->v4.sin_addr, text, INET6_ADDRSTRLEN);
	} else if (peer->any.ss_family == AF_INET6) {
		inet_ntop(AF_INET6, &peer->v6.sin6_addr, text,
			  INET6_ADDRSTRLEN);
	} else {
		memcpy(text, "local", sizeof("local"));
	}
}

/* The RPC server's copy of a session has no talloc names on its parts. */
static const struct user_head *user_in(struct ldb_context *ldb,
				       const char *opaque)
{
	const struct session_head *session = talloc_check_name(
		ldb_get_opaque(ldb, opaque), "struct auth_session_info");

	if (session == NULL || talloc_get_size(session) < sizeof(*session) ||
	    talloc_get_size(session->user) < sizeof(*session->user)) {
		return NULL;
	}
	return session->user;
}

struct fast_origin fast_stock_origin(struct ldb_context *ldb)
{
	const struct user_head *user = user_in(ldb, "networkSessionInfo");
	struct fast_origin origin = {.service = service_of(ldb, user != NULL)};

	if (user == NULL) {
		user = user_in(ldb, "sessionInfo");
	}
	if (user != NULL) {
		origin.domain = user->domain;
		origin.account = user->account;
	}
	read_address(ldb, &origin);
	return origin;
}
