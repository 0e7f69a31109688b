# SPDX-License-Identifier: LGPL-3.0-or-later
"""A database's status, and the verdict on it that a monitoring system acts on."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import config, connection, database, folder, marker, plugin, processes
from .connection import command_for
from .database import Location
from .reports import Status


class Health(enum.IntEnum):
    """The exit codes of `ldb-fast status`, as Nagios and its successors read them."""

    OK = 0
    WARNING = 1
    CRITICAL = 2
    UNKNOWN = 3


_STATES = {
    "stale": "is stale ({cause})",
    "missing": "is missing",
    "damaged": "is damaged (it failed a check, or a process died while using it)",
    "outdated": "is outdated (made with other settings, schema or version)",
    "foreign": "was made for another database or by another kind of program",
}

_AFTER_A_MISMATCH = "report the mismatch that Samba's log gives, and once it is mended"


def status(url: Location = None, configfile: Location = None) -> Status:
    """Reports on a database, enabled or not. It starts no repair."""
    found = database.find(url, configfile)
    with database.explained(found.path):
        enabled = marker.read(found.path)
    directory = enabled.directory if enabled else None
    report: Status = {
        "path": str(found.path),
        "enabled": enabled is not None,
        "accelerating": False,
        "health": "",
        "problems": [],
        "notes": [],
        "plugin": plugin.about(),
        "directory": directory,
        "memory": None,
        "kind": "dc" if found.is_dc else "plain",
        "mode": None,
        "level": None,
        "shadow": {"enabled": bool(enabled and enabled.shadow), "configured": False},
        "saving": None,
        "switched_off": None,
        "modules": [],
        "left_out": [],
        "samba_code": [],
        "reviewed": None,
        "setting_errors": [],
        "refused_indexes": [],
        "counters": {},
        "counters_since": None,
        "cache_counters": {},
        "fallbacks": {},
        "latency": None,
        "partitions": [],
        "processes": [],
        "restart_needed": False,
    }
    unattached, settings_hash = None, 0
    if enabled:
        db = connection.open_to_manage(found)
        if plugin.is_attached(db):
            reply = plugin.ask(db, "status")
            settings = reply.pop("settings")
            settings_hash = settings["hash"]
            report["setting_errors"] += config.wrong_values(settings)
            report["cache_counters"] = _add_up_caches(reply["partitions"])
            report.update(reply)
        else:
            unattached = connection.not_attached(db, found.path)
    memory = report["memory"]["directory"] if report["memory"] else None
    places = processes.Places(directory, memory) if directory else None
    report["processes"] = processes.using(
        found.path, places, report["shadow"]["enabled"], settings_hash if found.is_dc else 0
    )
    if report["mode"] and (modes := {p["mode"] for p in report["processes"] if p["mode"]}):
        report["mode"] = "shadow" if "shadow" in modes else "serve"
    if found.config:
        report["setting_errors"] += found.config.ignored_lines()

    obstacles = list(_obstacles(report, unattached))
    findings = [*obstacles, *_setting_findings(report)]
    # After a fault, no advice may lead to serving, or to bypassing more of Samba.
    if not any(health == Health.CRITICAL for health, _ in obstacles):
        findings += [*_behind(report), *_level_findings(report, found.settings)]
    report["restart_needed"] = any(
        not p["attached"] or p["settings_differ"] or p["level"] == "narrow" != report["level"]
        for p in report["processes"]
    )
    report["level"] = report["level"] and (processes.level(report["processes"]) or report["level"])
    report["accelerating"] = not obstacles
    report["health"] = max((level for level, _ in findings), default=Health.OK).name.lower()
    findings.sort(key=lambda item: -item[0])
    report["problems"] = [text for health, text in findings if health != Health.OK]
    report["notes"] = [text for health, text in findings if health == Health.OK]
    return report


def _add_up_caches(partitions: list[Any]) -> dict[str, int]:
    """Also gives each partition's cache its counts. Those outlast a cache that is gone."""
    total: Counter[str] = Counter()
    for partition in partitions:
        counts = partition.pop("cache_counters")
        partition["cache"] = partition["cache"] | counts if partition["cache"] else None
        total.update(counts)
    return dict(total)


def unplanned_problems(report: Status) -> list[str]:
    """Returns the problems, apart from shadow mode that `enable` or smb.conf asks for."""
    planned = report["shadow"]["enabled"] or report["shadow"]["configured"]
    expected = _shadow_mode(report, Path(report["path"])) if planned else None
    return [problem for problem in report["problems"] if problem != expected]


def _obstacles(report: Status, unattached: str | None) -> Iterator[tuple[Health, str]]:
    """What leaves searches to stock."""
    path = Path(report["path"])
    enable = connection.command_to_enable_again(path)
    if not report["enabled"]:
        yield Health.UNKNOWN, connection.not_enabled(path)
    elif unattached:
        yield Health.WARNING, unattached
    elif report["switched_off"] == "disabled":
        yield Health.WARNING, f"{path}: ldb-fast is switched off; run: {enable}"
    elif report["switched_off"] == "crashes":
        yield (
            Health.CRITICAL,
            f"{path}: ldb-fast switched itself off after repeated crashes; "
            f"see Samba's log, then run: {enable}",
        )
    elif report["switched_off"]:
        yield (
            Health.CRITICAL,
            f"{path}: ldb-fast switched itself off after an answer unlike stock's, and stock "
            f"answers now; {_AFTER_A_MISMATCH} run: {command_for('enable --shadow', path)}",
        )
    elif report["mode"] == "shadow" and (mismatches := report["counters"]["mismatches"]):
        yield (
            Health.CRITICAL,
            f"{path}: {mismatches:,} of the sampled answers were unlike stock's, so stay in shadow "
            f"mode; {_AFTER_A_MISMATCH} run: {command_for('status --reset', path)}",
        )
    elif report["memory"] and (problem := report["memory"]["problem"]):
        yield Health.WARNING, problem
    else:
        yield from _obstacles_while_on(report, path)


def _obstacles_while_on(report: Status, path: Path) -> Iterator[tuple[Health, str]]:
    for partition in report["partitions"]:
        name, state = Path(partition["path"]).name, partition["state"]
        if state == "building":
            yield Health.WARNING, f"{name}: its index is being built; stock answers until then"
        elif state not in ("current", "stock"):
            repair = command_for("reindex", path)
            problem = _STATES[state].format(cause=partition["cause"])
            yield Health.WARNING, f"{name}: its index {problem}; run: {repair}"
        elif shortage := partition["shortage"]:
            yield Health.WARNING, f"{name}: its index could not be used lately: {shortage}"
    memory = report["memory"]["directory"] if report["memory"] else None
    failure = folder.repair_failure(Path(memory)) if memory else None
    if failure and any(part["state"] in _STATES for part in report["partitions"]):
        yield Health.WARNING, f"the last repair failed: {failure}"
    if report["mode"] == "shadow":
        yield Health.WARNING, _shadow_mode(report, path)
    if unattached := [p for p in report["processes"] if not p["attached"]]:
        yield (
            Health.WARNING,
            f"open without ldb-fast in {processes.summary(unattached)}; "
            "restart samba, or whichever program that is, as the database's owner",
        )


def _shadow_mode(report: Status, path: Path) -> str:
    steps = []
    if report["shadow"]["configured"]:
        steps.append("remove ldb_fast:shadow and restart samba")
    if report["shadow"]["enabled"]:
        steps.append(f"run: {command_for('enable', path)}")
    where = ""
    if any(process["mode"] == "serve" for process in report["processes"]):
        where = " in " + processes.summary(p for p in report["processes"] if p["mode"] == "shadow")
    remedy = ", and ".join(steps) or "restart samba, which started with ldb_fast:shadow"
    return f"shadow mode{where}: stock answers; to serve, {remedy}"


def _behind(report: Status) -> Iterator[tuple[Health, str]]:
    """The processes that do not do what smb.conf or `enable` now asks."""
    running = report["processes"]
    if differing := [p for p in running if p["settings_differ"]]:
        what = "has other ldb_fast settings than those in use"
        if report["shadow"]["configured"] and all(p["mode"] == "serve" for p in differing):
            what = "asks for shadow mode, but ldb-fast is serving"
        yield Health.WARNING, f"smb.conf {what} in {processes.summary(differing)}; restart samba"


def _level_findings(report: Status, settings: dict[str, str]) -> Iterator[tuple[Health, str]]:
    """The report's level is still that of a new process."""
    if names := [out["module"] for out in report["left_out"] if out["reason"] == "stack"]:
        yield (
            Health.WARNING,
            f"{', '.join(names)}: left out, since Samba's stack of modules is not one that "
            "ldb-fast knows; upgrade ldb-fast, or take any added module out of @MODULES",
        )
    elif report["level"] == "narrow" and "none" in settings.get("accepted code", ""):
        yield Health.OK, "the indexes only narrow clients' searches: smb.conf accepts no build"
    elif report["level"] == "narrow":
        running = processes.level(report["processes"])
        when = "once samba restarts, " if running == "full" else ""
        yield (
            Health.OK,
            f"{when}the indexes only narrow clients' searches, since the installed build of Samba "
            "is neither reviewed nor accepted; for faster listings, pages and logons too, "
            f"upgrade ldb-fast, or run: {command_for('accept', Path(report['path']))}",
        )
    elif narrow := [p for p in report["processes"] if p["level"] == "narrow"]:
        yield (
            Health.WARNING,
            f"the indexes only narrow in {processes.summary(narrow)}, which opened the database "
            "before this build of Samba was installed or accepted; restart samba",
        )


def _setting_findings(report: Status) -> Iterator[tuple[Health, str]]:
    if report["memory"] and (note := report["memory"]["note"]):
        yield Health.OK, note
    for error in report["setting_errors"]:
        yield Health.WARNING, error if "; run: " in error else f"{error}; correct smb.conf"
    for refused in report["refused_indexes"]:
        yield (
            Health.WARNING,
            f"{refused['attribute']}: not indexed ({refused['reason']}); take it out of smb.conf",
        )
