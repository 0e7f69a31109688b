# SPDX-License-Identifier: LGPL-3.0-or-later
"""`accept` raises no false alarm on a directory full of odd values and hidden entries."""

import ldb_fast
from support.awkward import RESTRICTED


def test_an_awkward_directory_is_accepted(own_dc):
    dc = own_dc("mdb")
    accepted = ldb_fast.accept(dc.sam_path, user=RESTRICTED)
    assert accepted["searches"] > 1000
    assert accepted["code"] == ldb_fast.status(dc.sam_path)["samba_code"]
