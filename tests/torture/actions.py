# SPDX-License-Identifier: LGPL-3.0-or-later
"""Work for a client process in the long suites. Each function takes its Session first."""

import time
from types import SimpleNamespace

import ldb

import ldb_fast


def load_people(session, directory):
    def open_with(options):
        return ldb_fast.connect(*session.where, options=options)

    directory.load(SimpleNamespace(open=open_with))


def apply_ldif(session, text):
    """Records without a changetype are added."""
    for change, message in session.db.parse_ldif(text):
        if change == ldb.CHANGETYPE_MODIFY:
            session.db.modify(message)
        else:
            session.db.add(message)


def rename(session, old, new):
    session.db.rename(old, new)


def delete(session, dn):
    session.db.delete(dn)


def keep_repairing(session, board, pause):
    """Repairs at once, where the plug-in would pause, so that more kills meet a current store."""
    while board.is_open():
        session.admin("reindex", if_needed=True)
        time.sleep(pause)
