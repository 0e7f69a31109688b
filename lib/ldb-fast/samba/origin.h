/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Whom a context works for, from what Samba leaves in it for its audit log. */
#ifndef LDB_FAST_SAMBA_ORIGIN_H
#define LDB_FAST_SAMBA_ORIGIN_H

#include <netinet/in.h>

#include "ldb-fast/util/bytes.h"

enum fast_service {
	FAST_SERVICE_OTHER,
	FAST_SERVICE_LDAP,
	FAST_SERVICE_KDC,
	FAST_SERVICE_DNS,
	FAST_SERVICE_RPC,
	FAST_SERVICE_REPLICATION,
	FAST_SERVICE_KCC,
	FAST_SERVICE_SMB,
	FAST_SERVICE_WINBIND,
	FAST_SERVICES
};

/* The names are borrowed from the context's session, and may be NULL. */
struct fast_origin {
	enum fast_service service;
	char address[INET6_ADDRSTRLEN]; /* "local" for a Unix socket, or "" */
	const char *domain;
	const char *account;
};

/* Samba gives the address only once it has connected. Makes a system call. */
struct fast_origin fast_stock_origin(struct ldb_context *ldb);

const char *fast_service_name(enum fast_service service);

#endif
