# SPDX-License-Identifier: LGPL-3.0-or-later
"""Fixtures for the comparisons with stock."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from support import awkward, seeds
from support.pair import both_servers, enabled


@pytest.fixture
def rng(request):
    """Random numbers that depend on the seed and the test's name alone."""
    return seeds.stream(request.node.name)


@pytest.fixture(scope="session")
def other_process():
    """`other_process(function, *arguments)` calls it in a process that inherited no ldb."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result(timeout=120)


@pytest.fixture(scope="session")
def awkward_template(templates):
    """`awkward_template(backend)` gives the original of the DC that `awkward` describes."""
    return lambda backend="tdb": templates.filled("awkward", backend, awkward.fill)


@pytest.fixture
def own_dc(copy_dc, awkward_template):
    """`own_dc(backend, settings)` gives an enabled awkward DC that the test may write to."""
    return lambda backend="tdb", settings=None: enabled(
        copy_dc(awkward_template(backend), settings)
    )


@pytest.fixture(scope="session")
def shared_dc(scratch, awkward_template):
    """An enabled awkward DC that no test writes to."""
    return enabled(awkward_template().copy(scratch / "shared"))


@pytest.fixture(scope="session")
def shared_servers(shared_dc):
    """A stock and an ldb-fast samba on `shared_dc`."""
    with both_servers(shared_dc) as servers:
        yield servers
