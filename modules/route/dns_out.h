/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Gives an entry's DN, and those in its values, the form that was asked for. */
#ifndef LDB_FAST_MODULES_ROUTE_DNS_OUT_H
#define LDB_FAST_MODULES_ROUTE_DNS_OUT_H

#include "ldb-fast/request/controls.h"
#include "modules/route/links.h"

struct fast_dns_out {
	const char *const *attrs; /* what to ask the backend for */
	struct fast_links links;
	struct fast_schema_tag *schema;

	/* Private. */
	const char *const *asked;
	bool added_guid;
	bool added_sid;
};

/* False if the request is better left to Samba. */
bool fast_dns_out_prepare(TALLOC_CTX *mem_ctx, struct fast_dns_out *out,
			  struct fast_session *session, struct ldb_request *req,
			  const struct fast_controls *controls);

/* Returns the error that Samba's extended_dn_out would give. */
int fast_dns_out(struct fast_dns_out *out, struct ldb_message *msg);

#endif
