# SPDX-License-Identifier: LGPL-3.0-or-later
"""A real samba, restarted under load."""

import threading

import pytest

from faults.rig import crashes
from faults.rig.crashes import crash_count
from faults.rig.waiting import wait_until


@pytest.mark.parametrize("model", ["single", "prefork"])
def test_stopping_samba_under_load_is_no_crash(new_site, model):
    site = new_site("dc-tdb")

    def search(server, answered):
        for _ in range(10_000):
            if crashes.ask(site, server, crashes.SEARCHES * 20) is None:
                return
            answered.set()

    for _ in range(5):
        answered = threading.Event()
        with site.dc.serve(model=model) as server:
            load = [threading.Thread(target=search, args=(server, answered)) for _ in range(3)]
            for thread in load:
                thread.start()
            wait_until(answered.is_set, "an answer")
        for thread in load:
            thread.join()
    assert crash_count(site) == 0
    site.assert_sound()
