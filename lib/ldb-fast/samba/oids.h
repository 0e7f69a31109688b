/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The controls and matching rules that no installed header names. */
#ifndef LDB_FAST_SAMBA_OIDS_H
#define LDB_FAST_SAMBA_OIDS_H

#define FAST_OID_CURRENT_PARTITION "1.3.6.1.4.1.7165.4.3.2"
#define FAST_OID_STORAGE_FORMAT "1.3.6.1.4.1.7165.4.3.4"
#define FAST_OID_ACL_READ "1.3.6.1.4.1.7165.4.3.37"
#define FAST_OID_NO_GLOBAL_CATALOG "1.3.6.1.4.1.7165.4.3.17"
#define FAST_OID_ALWAYS_FALSE "1.3.6.1.4.1.7165.4.5.1"
#define FAST_OID_EXPUNGE "1.3.6.1.4.1.7165.4.5.2"
#define FAST_OID_IN_CHAIN "1.2.840.113556.1.4.1941"
#define FAST_OID_REPLICATED_OBJECTS "1.3.6.1.4.1.7165.4.4.1"

#endif
