"""Draws the chart that a JSON file describes, as PNG, SVG or PDF."""

from __future__ import annotations

import argparse
import datetime as dt
import json
import logging
import math
import re
import sys
import textwrap
import warnings
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import dates, font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555"]
MUTED, INK, FAINT = "#B8C2CC", "#1F2933", "#616E7C"
MOST_BARS = 60
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # "$5 to $10" is text
    "font.size": 11,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E4E7EB",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "savefig.dpi": 160,
}


class BadInput(Exception):
    """Something that the caller can mend."""


@dataclass
class Chart:
    type: str
    title: str
    data: Any
    x: str
    y: Any = None
    subtitle: str = ""
    source: str = ""
    x_label: str = ""
    y_label: str = ""
    prefix: str = ""
    suffix: str = ""
    highlight: Any = None
    stacked: bool = False

    def column(self, name: str) -> list[Any]:
        if not any(name in row for row in self.data):
            raise BadInput(f"the data has no column {name!r}, only {list(self.data[0])}")
        return [row.get(name) for row in self.data]

    def labels(self) -> list[str]:
        return ["(missing)" if label is None else str(label) for label in self.column(self.x)]

    def numbers(self, name: str) -> list[float]:
        values = self.column(name)
        for at, value in enumerate(values, 1):
            if value is not None and type(value) not in (int, float):
                raise BadInput(f"row {at} of {name!r} is {value!r}; give a JSON number, or null for a gap")
        if all(value is None for value in values):
            raise BadInput(f"{name!r} has no values")
        return [math.nan if value is None else value for value in values]

    def series(self) -> list[tuple[str, list[float], str]]:
        names = self.y if isinstance(self.y, list) else [self.y] if self.y else []
        if not 1 <= len(names) <= len(COLOURS):
            raise BadInput(f"y must name 1 to {len(COLOURS)} columns")
        return [(name, self.numbers(name), colour) for name, colour in zip(names, COLOURS)]

    def amount(self, value: float) -> str:
        if math.isnan(value):
            return "no data"
        digits = f"{abs(value):,.2f}".rstrip("0").rstrip(".") if abs(value) >= 1 else f"{abs(value):.3g}"
        return f"{'−' if value < 0 else ''}{self.prefix}{digits}{self.suffix}"


def load(path: Path) -> Chart:
    given = json.loads(path.read_bytes())
    known = [field.name for field in fields(Chart)]
    if not isinstance(given, dict) or not set(known[:4]) <= set(given) <= set(known):
        unknown = sorted(set(given) - set(known)) if isinstance(given, dict) else []
        raise BadInput(f"a chart needs {known[:4]} and may have {known[4:]}; unknown keys: {unknown}")
    chart = Chart(**given)
    if isinstance(chart.data, str):
        chart.data = json.loads((path.parent / chart.data).read_bytes())
    if not isinstance(chart.data, list) or not chart.data or not all(isinstance(row, dict) for row in chart.data):
        raise BadInput("data must be a list of one or more objects, or the name of a JSON file that holds one")
    if chart.type not in KINDS:
        raise BadInput(f"type must be one of {list(KINDS)}")
    return chart


def bars(chart: Chart, axes: Axes) -> None:
    labels, series, is_flat = chart.labels(), chart.series(), chart.type == "barh"
    if len(labels) > MOST_BARS:
        raise BadInput(f"{len(labels)} bars cannot be read; keep the largest and sum the rest, or draw a line")
    if chart.highlight is not None and str(chart.highlight) not in labels:
        raise BadInput(f"highlight {chart.highlight!r} is not one of {labels}")
    width = 0.7 if chart.stacked else 0.7 / len(series)
    above, below = [0.0] * len(labels), [0.0] * len(labels)
    for at, (name, values, colour) in enumerate(series):
        shift = 0 if chart.stacked else (at - (len(series) - 1) / 2) * width
        sizes = [0 if math.isnan(value) else value for value in values]
        starts = [low if size < 0 else high for size, low, high in zip(sizes, below, above)]
        is_plain = chart.highlight is None or len(series) > 1
        colours = [colour if is_plain or label == str(chart.highlight) else MUTED for label in labels]
        draw: Any = axes.barh if is_flat else axes.bar
        drawn = draw([place + shift for place in range(len(labels))], sizes, width, starts, color=colours, label=name)
        if chart.stacked:
            above = [high + max(size, 0) for high, size in zip(above, sizes)]
            below = [low + min(size, 0) for low, size in zip(below, sizes)]
        elif is_flat or len(labels) * len(series) <= 12:
            axes.bar_label(drawn, [chart.amount(value) for value in values], padding=3, fontsize=10)
    if is_flat:
        axes.set_yticks(range(len(labels)), [textwrap.fill(label, 36) for label in labels])
        axes.invert_yaxis()
        axes.margins(x=0.12, y=0.02)
        axes.axvline(0, color=MUTED, linewidth=0.8)
    else:
        label_categories(axes, labels, len(labels))
        axes.margins(y=0.1)


def label_categories(axes: Axes, labels: list[str], most: int) -> None:
    places = range(0, len(labels), math.ceil(len(labels) / most))
    room = max(84 // len(places), 1)
    fits = all(len(word.encode("gb18030")) <= room for label in labels for word in label.split())
    texts = [textwrap.fill(labels[place], room if fits else 30) for place in places]
    axes.set_xticks(places, texts, rotation=0 if fits else 40, ha="center" if fits else "right")


def lines(chart: Chart, axes: Axes) -> None:
    labels = chart.labels()
    places: list[float]
    # Dates and numbers keep their true distances, so that a missing month shows.
    if all(re.fullmatch(r"\d{4}-\d\d(-\d\d([ T][\d:]+)?)?", label) for label in labels):
        moments = [dt.datetime.fromisoformat(label + "-01" * (len(label) == 7)) for label in labels]
        places = [(moment - dt.datetime(1970, 1, 1)) / dt.timedelta(days=1) for moment in moments]
        ticks = dates.AutoDateLocator(minticks=3)
        axes.xaxis.set_major_locator(ticks)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))
    elif all(type(value) in (int, float) for value in chart.column(chart.x)):
        places = chart.numbers(chart.x)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        places = list(range(len(labels)))
        label_categories(axes, labels, 12)
    if len(set(labels)) < len(labels):
        raise BadInput(f"{chart.x!r} repeats; a line needs one row for each x, with a column for each series")
    for name, values, colour in chart.series():
        xs, ys = zip(*sorted(zip(places, values)))
        axes.plot(xs, ys, color=colour, label=name, linewidth=2.2, marker="o", markersize=4 if len(xs) <= 40 else 1)


def scatter(chart: Chart, axes: Axes) -> None:
    for name, values, colour in chart.series():
        axes.scatter(chart.numbers(chart.x), values, color=colour, label=name, alpha=0.7, linewidths=0)


def histogram(chart: Chart, axes: Axes) -> None:
    values = [value for value in chart.numbers(chart.x) if not math.isnan(value)]
    axes.hist(values, bins=min(math.ceil(math.sqrt(len(values))), 50), color=COLOURS[0], edgecolor="white")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def pie(chart: Chart, axes: Axes) -> None:
    (_, values, _), *others = chart.series()
    if others or len(values) > len(COLOURS) or not all(value >= 0 for value in values) or not sum(values):
        raise BadInput(f"a pie takes one y of up to {len(COLOURS)} values, none negative or missing; use barh")
    labels = [f"{label}\n{chart.amount(v)} ({v / sum(values):.0%})" for label, v in zip(chart.labels(), values)]
    ring = {"width": 0.45, "edgecolor": "white"}
    axes.pie(values, labels=labels, colors=COLOURS, startangle=90, counterclock=False, wedgeprops=ring)


KINDS = {"bar": bars, "barh": bars, "line": lines, "scatter": scatter, "histogram": histogram, "pie": pie}


def choose_fonts(text: str) -> tuple[list[str], set[str]]:
    """The default font, then installed ones for the characters that it lacks; and those that no font has."""
    families, missing = [], {char for char in text if char.isprintable() and not char.isspace()}
    installed = sorted(
        font_manager.fontManager.ttflist, key=lambda font: (font.name != "DejaVu Sans", "Sans" not in font.name)
    )
    for font in installed:
        # Last Resort has a placeholder for every character.
        if missing and font.style == "normal" and not font.name.startswith(("Last Resort", "STIX", "cm")):
            has = font_manager.get_font(font.fname).get_charmap()
            if covered := {char for char in missing if ord(char) in has}:
                families.append(font.name)
                missing -= covered
    return families, missing


def draw(chart: Chart) -> Figure:
    is_flat = chart.type == "barh"
    rows = len(chart.data) * (1 if chart.stacked else len(chart.series())) if is_flat else 0
    figure = Figure(figsize=(9, min(max(5.2, 1.8 + 0.3 * rows), 30)), layout="constrained")
    figure.set_layout_engine("constrained", w_pad=0.18, h_pad=0.12)
    axes = figure.add_subplot()
    KINDS[chart.type](chart, axes)
    if chart.type != "pie":
        amounts = axes.xaxis if is_flat or chart.type == "histogram" else axes.yaxis
        amounts.set_major_formatter(FuncFormatter(lambda value, _: chart.amount(round(value, 12))))
        axes.grid(axis="x" if is_flat else "y")
        x_label, y_label = chart.x_label, chart.y_label
        if chart.type in ("scatter", "histogram"):
            x_label, y_label = x_label or chart.x, y_label or (chart.y if isinstance(chart.y, str) else "")
        axes.set(xlabel=y_label if is_flat else x_label, ylabel=x_label if is_flat else y_label)
    if chart.type != "histogram" and len(series := chart.series()) > 1:
        # Named outright, as a legend would drop a label that starts with an underscore.
        handles = axes.containers or axes.lines or axes.collections
        names, columns = [name for name, _, _ in series], min(len(series), 4)
        axes.legend(handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False)

    title, subtitle = wrap(chart.title, 66), wrap(chart.subtitle, 100)
    room = "\n" * len(subtitle.splitlines())
    heading = figure.suptitle(title + room, x=0.02, ha="left", fontsize=15, fontweight="bold")
    figure.add_artist(
        matplotlib.text.Annotation(subtitle, (0, 0), xycoords=heading, va="bottom", color=FAINT, fontsize=11)
    )
    if chart.source:
        figure.supxlabel(wrap(chart.source, 120), x=0.02, ha="left", fontsize=9, color=FAINT)
    return figure


def wrap(text: str, width: int) -> str:
    """A CJK character is two bytes in GB 18030, and about two letters wide."""
    text = str(text)
    return textwrap.fill(text, width * (len(text) + 1) // (len(text.encode("gb18030")) + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path)
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    if given.out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise BadInput("the output must end in .png, .svg or .pdf")
    chart = load(given.spec)
    families, missing = choose_fonts("0" + str({**vars(chart), "data": chart.labels()}))
    matplotlib.rcParams.update({**STYLE, "font.family": families})
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # many CJK fonts have no bold
    if missing:
        warnings.filterwarnings("ignore", "Glyph .* missing")
        print(f"WARNING: no installed font has {''.join(sorted(missing))[:20]}, so they show as boxes.")
        print("Use Latin labels, or ask the user to install a font such as fonts-noto-cjk.")
    # An SVG keeps its text as text, so the reader's own fonts can still show it.
    matplotlib.rcParams["svg.fonttype"] = "none"
    given.out.parent.mkdir(parents=True, exist_ok=True)
    draw(chart).savefig(given.out)
    print(f"Wrote {given.out} from {len(chart.data)} rows")


if __name__ == "__main__":
    try:
        main()
    except (BadInput, OSError, ValueError) as problem:
        sys.exit(f"Error: {problem}")
