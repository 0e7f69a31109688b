# SPDX-License-Identifier: LGPL-3.0-or-later
"""Tables drawn as SVG, with matplotlib."""

from __future__ import annotations

import io

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .labels import label
from .results import BOUND, Comparison, Table
from .text import short_name, times

# Told apart with any kind of colour vision.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999", "#f0e442")
_INK = "#333333"
_WIDTH = 9.0
_MOST_NAMES = 30

_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
}
_WAYS = {
    "ldap": "over LDAP",
    "local": "local, as system",
    "local-user": "local, as an ordinary user",
    "kerberos": "Kerberos",
    "dns": "DNS",
}


def draw(table: Table, *, titled: bool = False) -> str | None:
    """Returns an <svg> element, or None for a table with nothing to draw."""
    rows = [row for row in table.comparisons if row.ratio is not None]
    if not rows and not table.series:
        return None
    # The salt keeps ids apart when several charts share a page.
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": table.title}):
        figure = Figure(layout="constrained")
        axes = figure.subplots()
        height = _ratios(axes, table, rows) if rows else _memory(axes, table)
        figure.set_size_inches(_WIDTH, height)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=4, columnspacing=1.2)
        if titled:
            figure.suptitle(table.title, fontweight="bold")
        output = io.StringIO()
        figure.savefig(output, format="svg", metadata={"Date": None, "Title": table.title})
    svg = output.getvalue()
    return svg[svg.index("<svg") :]


def _ratios(axes: Axes, table: Table, rows: list[Comparison]) -> float:
    """Draws a bar from 1 to each ratio, with its interval. Returns the height."""
    names = list(dict.fromkeys(row.name for row in rows))[:_MOST_NAMES]
    # A way has the same colour in every chart.
    ways = list(dict.fromkeys([*_WAYS, *(row.way for row in rows)]))
    gains = any(row.kind == "gain" for row in rows)
    in_legend: set[str] = set()

    y, ticks = 0.0, []
    for name in names:
        top = y
        for row in rows:
            if row.name != name or (ratio := row.ratio) is None:
                continue
            colour = _COLOURS[ways.index(row.way) % len(_COLOURS)]
            legend = "" if row.way in in_legend else _WAYS.get(row.way, row.way)
            in_legend.add(row.way)
            axes.barh(y, ratio.value - 1, 0.85, left=1, color=colour, label=legend)
            axes.plot([ratio.low, ratio.high], [y, y], color=_INK, linewidth=1)
            axes.annotate(
                times(ratio) + ("" if ratio.differs else ", no difference shown"),
                (1, y),
                xycoords=axes.get_yaxis_transform(),
                xytext=(6, 0),
                textcoords="offset points",
                va="center",
                fontsize=9,
            )
            y += 1
        ticks.append((top + y - 1) / 2)
        y += 0.6

    axes.set_yticks(ticks, [short_name(label(name)) for name in names])
    axes.set_ylim(y - 0.8, -0.8)
    axes.axvline(1, color=_INK, linewidth=0.8)
    if table.bounded and not gains:
        axes.axvline(BOUND, color=_INK, linewidth=0.8, linestyle="--", label=f"bound of {BOUND}x")
    axes.grid(axis="x")
    low, high = axes.dataLim.intervalx
    if high / low > 10:
        axes.set_xscale("log")
        axes.set_xlim(min(low, 1), high * 1.1)
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        span = max(high, 1) - min(low, 1)
        axes.set_xlim(min(low, 1) - span * 0.02, max(high, 1) + span * 0.02)
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}x"))
    over, under = (table.baseline, table.ours) if gains else (table.ours, table.baseline)
    unit = "CPU time" if rows[0].wall else "time"
    better = "more" if gains else "less"
    axes.set_xlabel(f"{unit}, {over} / {under}: {better} is faster. Lines: 95% interval or range")
    return 1.3 + 0.17 * y


def _memory(axes: Axes, table: Table) -> float:
    for series in table.series:
        axes.plot(
            series.megabytes,
            color=_COLOURS[series.side != table.ours],
            linestyle="-" if series.allocator == table.series[0].allocator else "--",
            label=f"{series.side}, {series.allocator}",
        )
    axes.set(xlabel="round", ylabel="resident memory, MB")
    axes.set_ylim(0, axes.dataLim.y1 * 1.1)
    axes.grid(axis="y")
    return 3.6
