/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The builds of Samba whose source has been read against the bypasses: the
 * samba_code of `ldb-fast status --json`, and the version and architecture of
 * Debian's samba package. docs/contributing.md says how to add one.
 */
{"build:cf6c763f24195d01", "2:4.17.12+dfsg-0+deb12u4 amd64"},
{"build:5aec82f124ae5ea2", "2:4.22.6+dfsg-0+deb13u1~bpo12+1 amd64"},
{"build:968f4936e2a1e566", "2:4.22.11+dfsg-0+deb13u1 amd64"},
{"build:ceaf31db4ab210ed", "2:4.22.11+dfsg-0+deb13u3 amd64"},
{"build:eb1b23f29283b406", "2:4.25.4+dfsg-1~bpo13+1 amd64"},
