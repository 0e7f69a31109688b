# SPDX-License-Identifier: LGPL-3.0-or-later
"""The long suites. What they measure on the way is printed at the end, and asserts nothing."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from faults.rig.fixtures import new_site, rng  # noqa: F401
from torture.actions import load_people
from torture.host import Host

_FIGURES = []


@pytest.fixture
def report(request):
    """`report(text)` adds a line to the figures."""
    return lambda text: _FIGURES.append(f"{request.node.name}: {text}")


def pytest_terminal_summary(terminalreporter):
    if _FIGURES:
        terminalreporter.section("figures")
        for line in _FIGURES:
            terminalreporter.line(line)


@pytest.fixture
def new_host(scratch, templates, directory):
    """`new_host(backend)` gives dc1 holding `directory`, not enabled. With None it is blank."""
    hosts = []

    def build_template(folder, backend):
        folder.mkdir()
        host = Host(folder, 1, build=None)
        try:
            host.provision(backend)
            host.client(build=None).call(load_people, directory)
        finally:
            host.close()

    def make(backend=None, number=1, kind=Host, **details):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        if backend is not None:
            template = templates.get(f"host-{backend}", lambda new: build_template(new, backend))
            subprocess.run(["cp", "-aT", template.directory, folder], check=True)
        hosts.append(kind(folder, number, **details))
        return hosts[-1]

    yield make
    for host in hosts:
        host.close()
        shutil.rmtree(host.folder, ignore_errors=True)
