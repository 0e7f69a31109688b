# SPDX-License-Identifier: LGPL-3.0-or-later
"""Random writes to the awkward DC."""

import ldb

import ldb_fast
from ldb_fast.lab.dc import BASE_DN

from . import awkward
from .awkward import change

TEXT = ("mat", "Matthew", "van  der Berg", "Zoë", "ΣΊΣΥΦΟΣ", "user1", "G1 S1", "x" * 60)


def write_at_random(rng, db):
    """Makes a few writes, alone or in a transaction. Returns how many went through."""
    ending = rng.choice(("none", "none", "commit", "commit", "cancel"))
    if ending != "none":
        db.transaction_start()
    done = 0
    for _ in range(rng.randint(2, 5)):
        try:
            rng.choice(WRITES)(rng, db)
            done += 1
        except ldb.LdbError:
            # Samba may have half made a refused write, so what follows it is not committed.
            if ending != "none":
                ending = "cancel"
                break
    if ending == "cancel":
        db.transaction_cancel()
        return 0
    if ending == "commit":
        db.transaction_commit()
    return done


def connect_and_change(url, configfile, dn, attribute, values):
    """For a writer in another process."""
    change(ldb_fast.connect(url, configfile), dn, attribute, values)


def pick(rng, db, object_class):
    """Picks one of our entries that no test logs in as."""
    logins = "".join(f"(!(sAMAccountName={name}))" for name in awkward.USERS)
    expression = f"(&(objectClass={object_class})(!(isCriticalSystemObject=TRUE)){logins})"
    found = db.search(BASE_DN, ldb.SCOPE_SUBTREE, expression, [])
    return rng.choice(sorted(str(message.dn) for message in found))


def _new_name(rng):
    return f"{rng.choice(('new', 'Nöw', 'a, b'))} {rng.randrange(10**6)}".replace(",", "\\,")


def _add_user(rng, db):
    dn = f"CN={_new_name(rng)},{pick(rng, db, 'organizationalUnit')}"
    attributes = {"mail": rng.choice(TEXT), "uidNumber": str(rng.randrange(-3, 1000))}
    awkward.add_user(db, dn, f"n{rng.randrange(10**9)}", **attributes)


def _add_group(rng, db):
    dn = f"CN={_new_name(rng)},{pick(rng, db, 'organizationalUnit')}"
    awkward.add_group(db, dn, pick(rng, db, "user"), pick(rng, db, "group"))


def _edit_text(rng, db):
    name = rng.choice(("mail", "displayName", "sn", "givenName", "description", "proxyAddresses"))
    count = rng.choice((0, 1, 1, 3 if name == "proxyAddresses" else 1))
    change(db, pick(rng, db, "user"), name, rng.sample(TEXT, count))


def _edit_number(rng, db):
    name, values = rng.choice((("userAccountControl", (544, 546)), ("uidNumber", (0, -1, 77))))
    change(db, pick(rng, db, "user"), name, str(rng.choice(values)))


def _edit_link(rng, db):
    name = rng.choice(("manager", "seeAlso"))
    change(db, pick(rng, db, "user"), name, [pick(rng, db, "user")][: rng.choice((0, 1, 1))])


def _join(rng, db):
    awkward.link(db, pick(rng, db, "group"), pick(rng, db, rng.choice(("user", "group"))))


def _leave(rng, db):
    group = pick(rng, db, "group")
    members = db.search(group, ldb.SCOPE_BASE, attrs=["member"])[0].get("member", ())
    if members:
        awkward.unlink(db, group, rng.choice(sorted(members)))


def _retype_group(rng, db):
    kind = rng.choice((awkward.UNIVERSAL - 2**32, awkward.GLOBAL - 2**32, awkward.DISTRIBUTION))
    change(db, pick(rng, db, "group"), "groupType", str(kind))


def _move_leaf(rng, db):
    new = f"CN={_new_name(rng)},{pick(rng, db, 'organizationalUnit')}"
    db.rename(pick(rng, db, rng.choice(("user", "group"))), new)


def _move_subtree(rng, db):
    old, parent = (pick(rng, db, "organizationalUnit") for _ in range(2))
    if parent.endswith(old) or rng.random() < 0.4:
        parent = BASE_DN
    db.rename(old, f"OU={_new_name(rng)},{parent}")


def _delete(rng, db):
    db.delete(pick(rng, db, rng.choice(("user", "user", "group"))))


def _add_existing(rng, db):
    awkward.add_ou(db, pick(rng, db, "organizationalUnit"))


WRITES = (
    *(_add_user, _add_user, _add_group, _edit_text, _edit_text, _edit_text, _edit_number),
    *(_edit_link, _join, _join, _leave, _leave, _retype_group, _move_leaf, _move_subtree),
    *(_move_subtree, _delete, _delete, _add_existing),
)
