/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/direct/base.h"

#include "ldb-fast/samba/token.h"
#include "ldb-fast/pin/locate.h"
#include "ldb-fast/session/partitions.h"
#include "ldb-fast/session/request.h"

/* Returns how many entries the DN names, or -1. The GUID comes first. */
static int locate(struct fast_session *session, struct ldb_dn *dn,
		  bool with_deleted, struct fast_row *row)
{
	const struct ldb_val *guid = ldb_dn_get_extended_component(dn, "GUID");
	const struct ldb_val *sid = NULL;

	if (guid != NULL) {
		return guid->length != FAST_GUID_SIZE
			       ? -1
			       : fast_locate(session, FAST_BY_GUID, *guid,
					     with_deleted, row);
	}
	sid = ldb_dn_get_extended_component(dn, "SID");
	return sid == NULL || !fast_is_whole_sid(*sid) || sid->data[0] != 1
		       ? -1
		       : fast_locate(session, FAST_BY_SID, *sid, with_deleted,
				     row);
}

/*
 * Whether a search of the row's DN finds that same entry. Stock goes on by the
 * entry's GUID, but we by its DN.
 */
static bool is_found_by_dn(struct fast_session *session,
			   const struct fast_row *row)
{
	const struct fast_partitions *partitions = fast_partitions_of(session);
	const struct fast_partition *partition =
		partitions == NULL ? NULL
				   : fast_partition_holding(partitions, row->dn,
							    row->fold);

	return partition != NULL &&
	       &partition->file->snapshot == row->snapshot &&
	       (row->flags & FAST_ROW_HAS_GUID) != 0 &&
	       memmem(row->fold.data, row->fold.length, "\\00", 3) == NULL;
}

static int refuse(struct fast_session *session, struct ldb_request *req,
		  int count)
{
	struct fast_request *request = fast_request_of(session);
	const char *text =
		ldb_dn_get_extended_linearized(req, req->op.search.base, 1);

	if (text == NULL) {
		return FAST_BASE_UNDECIDED;
	}
	if (count == 0) {
		ldb_asprintf_errstring(session->ldb, "Base-DN '%s' not found",
				       text);
	} else {
		ldb_asprintf_errstring(
			session->ldb,
			"Duplicate base-DN matches found for '%s'", text);
	}
	if (request != NULL) {
		request->tally.answered++;
	}
	return LDB_ERR_NO_SUCH_OBJECT;
}

int fast_base_resolve(struct fast_session *session, struct ldb_request *req,
		      const struct fast_controls *controls)
{
	const bool with_deleted =
		controls->of[FAST_CONTROL_SHOW_RECYCLED] != NULL;
	struct ldb_dn *base = req->op.search.base;
	struct fast_row row;
	int count = 0;

	if (fast_controls_show_deleted_alone(controls)) {
		return FAST_BASE_UNDECIDED;
	}
	/* A client may name its base in only one way. */
	if (ldb_req_is_untrusted(req) &&
	    (ldb_dn_get_comp_num(base) != 0 ||
	     ldb_dn_get_extended_comp_num(base) != 1)) {
		return FAST_BASE_UNDECIDED;
	}
	count = locate(session, base, with_deleted, &row);
	if (count != 1) {
		return count < 0 ? FAST_BASE_UNDECIDED
				 : refuse(session, req, count);
	}
	base = is_found_by_dn(session, &row)
		       ? ldb_dn_from_ldb_val(req, session->ldb, &row.dn)
		       : NULL;
	if (base == NULL) {
		return FAST_BASE_UNDECIDED;
	}
	req->op.search.base = base;
	return LDB_SUCCESS;
}
