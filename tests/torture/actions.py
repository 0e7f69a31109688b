# SPDX-License-Identifier: LGPL-3.0-or-later
"""Work for a client process in the long suites. Each function takes its Session first."""

import time
from types import SimpleNamespace

import ldb

import ldb_fast
from faults.rig.waiting import wait_until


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


def reindex_with_a_pause(session, path, pause):
    """When most of one file is read, it makes the file `pause`, and waits until that is gone."""
    waited = False

    def progress(building, _entries, fraction):
        nonlocal waited
        if building == str(path) and fraction > 0.85 and not waited:
            waited = True
            pause.touch()
            wait_until(lambda: not pause.exists(), "its turn", seconds=600)

    session.admin("reindex", progress=progress)


def change_everyone(session, directory):
    session.db.transaction_start()
    for number, person in enumerate(directory.people, 1):
        session.replace(person.dn, "telephoneNumber", "0")
        if number % 1000 == 0:
            session.db.transaction_commit()
            session.db.transaction_start()
    session.db.transaction_commit()
