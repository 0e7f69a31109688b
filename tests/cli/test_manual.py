# SPDX-License-Identifier: LGPL-3.0-or-later
"""The manual pages, the docs and the completion keep up with the product."""

import re
import subprocess
from pathlib import Path

import pytest

import ldb_fast
from ldb_fast import explaining
from ldb_fast.cli.main import VERBS
from ldb_fast.config import SETTINGS

TOP = Path(__file__).parents[2]


def page(name):
    return (TOP / "man" / name).read_text().replace("\\-", "-")


def completions(*words):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _ldb_fast "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, "bash", TOP / "completion/ldb-fast", "ldb-fast", *words]
    return subprocess.check_output(command, text=True).split()


@pytest.mark.parametrize("verb", sorted(set(VERBS) - {"bench"}))
def test_every_option_is_in_the_manual(verb):
    manual = page("ldb-fast.1")
    own = manual.split(f".SS {verb}")[1].split("\n.S")[0]
    common = manual.split(".SH COMMON OPTIONS")[1].split("\n.SH")[0]
    options = completions(verb, "--")
    assert "--configfile" in options
    assert [option for option in options if option not in own + common] == []


def test_every_setting_is_documented():
    manual = re.findall(r'^\.B[IR] "?([a-z ]+?)"? " = ', page("ldb-fast.conf.5"), re.M)
    docs = re.findall(r"^\| `ldb_fast:([a-z ]+)`", (TOP / "docs/settings.md").read_text(), re.M)
    assert set(manual) == set(docs) == set(SETTINGS)


def test_every_fallback_and_metric_in_the_docs_is_real(cli, answers_fast, enabled_file):
    assert answers_fast(ldb_fast.connect(enabled_file))
    docs = (TOP / "docs/monitoring.md").read_text()

    def first_column(heading):
        rows = re.findall(
            r"^\| (`.*?) \|", docs.split(f"## {heading}\n")[1].split("\n## ")[0], re.M
        )
        return set(re.findall(r"\w+", " ".join(rows)))

    report = cli.json("status", "-H", enabled_file)
    assert first_column("Why stock answered") == set(report["fallbacks"])
    in_manual = re.findall(r"\w+", page("ldb-fast.1").split(".SH FALLBACKS")[1].split(".SH")[0])
    assert set(report["fallbacks"]) - set(in_manual) == set()
    metrics = cli("status", "-H", enabled_file, "--prometheus").stdout
    assert set(re.findall(r"^ldb_fast_(\w+)", metrics, re.M)) > first_column("Prometheus") > set()


@pytest.mark.parametrize(
    "path", [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))], ids=lambda path: path.name
)
def test_every_link_and_source_file_that_a_page_names_exists(path):
    def anchors(target):
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / name if name else path
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)
    folders = ("lib", "modules", "pblock", "python", "tests", "scripts")
    sources = [str(file) for folder in folders for file in (TOP / folder).rglob("*.*")]
    named = re.findall(r"`(?:\.\./)?([\w/-]+\.(?:c|h|py|inc))`", path.read_text())
    assert [name for name in named if not any(s.endswith(f"/{name}") for s in sources)] == []


def test_each_reason_of_a_fallback_has_a_remedy_and_a_row(enabled_file):
    reasons = set(ldb_fast.status(enabled_file)["fallbacks"])
    table = (TOP / "docs/monitoring.md").read_text().partition("## Why stock answered")[2]
    assert reasons == set(explaining.REMEDIES) == set(re.findall(r"^\| `(\w+)`", table, re.M))


def test_completion():
    assert completions("") == [*VERBS, "--help", "--version"]
    assert completions("status", "--p") == ["--prometheus"]
    assert completions("explain", "--scope", "") == ["base", "one", "sub"]
    assert completions("enable", "-H", "") == []
