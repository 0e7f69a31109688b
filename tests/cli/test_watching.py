# SPDX-License-Identifier: LGPL-3.0-or-later
"""The alert rules and the dashboard, on what `status --prometheus` really prints."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import ldb_fast
from ldb_fast.cli import prometheus

MONITORING = Path(__file__).parents[2] / "monitoring"
ALERTS = MONITORING / "alerts.yml"
STEP, STEPS = 240, 1080  # three days
MTIME = 'node_textfile_mtime_seconds{file="/var/lib/prometheus/node-exporter/ldb_fast.prom"}'


def series(path):
    """Returns the present metrics, each with its value for every step."""
    text = "\n".join(prometheus.metrics(ldb_fast.status(path)))
    found = {MTIME: f"0+{STEP}x{STEPS}"}
    for family in text_string_to_metric_families(text):
        for name, labels, value, *_ in family.samples:
            pairs = ",".join(f'{key}="{labels[key]}"' for key in labels if key != "database")
            found[f"{name}{{{pairs}}}"] = f"{value:f}x{STEPS}"
    return found


def promtool_test(folder, values, expectations, rules=()):
    test = {
        "interval": f"{STEP}s",
        "input_series": [
            {"series": name.replace("{", '{instance="dc1",'), "values": steps}
            for name, steps in values.items()
        ],
        "promql_expr_test": [
            {
                "expr": expression,
                "eval_time": f"{STEP * STEPS}s",
                "exp_samples": [{"labels": labels, "value": 1} for labels in expected],
            }
            for expression, expected in expectations.items()
        ],
    }
    document = {"rule_files": list(map(str, rules)), "evaluation_interval": "20m", "tests": [test]}
    (folder / "test.yml").write_text(json.dumps(document))
    subprocess.run(["promtool", "test", "rules", folder / "test.yml"], check=True)


@pytest.fixture
def assert_fired(tmp_path):
    """Checks which alerts fire at any time in the three days."""

    def check(values, *names):
        ever = 'max by (alertname) (max_over_time(ALERTS{alertstate="firing"}[3d]))'
        expected = [f'{{alertname="LdbFast{name}"}}' for name in names]
        promtool_test(tmp_path, values, {ever: expected}, [ALERTS])

    return check


def test_days_of_serving_or_of_shadow_mode_fire_nothing(assert_fired, enabled_file):
    assert_fired(series(enabled_file))
    ldb_fast.enable(enabled_file, shadow=True)
    assert ldb_fast.status(enabled_file)["health"] == "warning"
    assert_fired(series(enabled_file) | {'ldb_fast_level{level="narrow"}': f"1x{STEPS}"})


def test_shadow_mode_hides_no_other_problem(assert_fired, enabled_file):
    ldb_fast.enable(enabled_file, shadow=True)
    ldb_fast.connect(enabled_file, fast=False).add({"dn": "CN=late", "objectGUID": bytes(16)})
    assert_fired(series(enabled_file), "NeedsAttention")


def test_a_database_that_is_not_enabled(assert_fired, plain_file):
    assert_fired(series(plain_file), "NotEnabled")


def test_each_other_alert_fires(assert_fired, enabled_file):
    healthy = series(enabled_file)
    changes = {
        "Fault": {"ldb_fast_health{}": f"0x100 2x{STEPS}"},
        "Crashed": {"ldb_fast_crashes_total{}": "0x100 1x100"},
        "KeepsRepairing": {"ldb_fast_repairs_started_total{}": "0+1x100"},
        "MemoryLow": {"ldb_fast_tmpfs_free_bytes{}": "1000x100"},
        "OnlyNarrows": {'ldb_fast_level{level="narrow"}': f"1x{STEPS}"},
        "MetricsMissing": {MTIME: f"0x{STEPS}"},
    }
    for name, change in changes.items():
        assert change.keys() <= healthy.keys()
        assert_fired(healthy | change, name)
    assert_fired({MTIME: healthy[MTIME]}, "MetricsMissing")
    named = set(re.findall(r"alert: LdbFast(\w+)", ALERTS.read_text()))
    assert named == {*changes, "NeedsAttention", "NotEnabled"}


def test_every_query_of_the_dashboard_finds_data(answers_fast, enabled_file, tmp_path):
    ldb_fast.enable(enabled_file, shadow=True)
    db = ldb_fast.connect(enabled_file, options=["ldb_fast:check sample=1"])
    answers_fast(db)
    db.add({"dn": "CN=new", "objectGUID": bytes(16)})
    values = series(enabled_file)
    text = (MONITORING / "dashboard.json").read_text()
    assert set(re.findall(r"ldb_fast_\w+", text)) <= {name.partition("{")[0] for name in values}
    queries = [
        target["expr"].replace("$instance", "dc1")
        for panel in json.loads(text)["panels"]
        for target in panel["targets"]
    ]
    assert queries
    promtool_test(tmp_path, values, {f"group({query})": ["{}"] for query in queries})
