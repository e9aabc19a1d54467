"""Builds an editable .pptx from a JSON outline: text in placeholders, real tables and native charts."""

from __future__ import annotations

import argparse
import copy
import datetime as dt
import json
import math
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xlsxwriter
from pptx.chart.data import CategoryChartData
from pptx.chart.xlsx import CategoryWorkbookWriter
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE, XL_LABEL_POSITION, XL_LEGEND_POSITION, XL_TICK_LABEL_POSITION, XL_TICK_MARK
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.shapes.placeholder import ChartPlaceholder, TablePlaceholder
from pptx.util import Inches, Pt

sys.dont_write_bytecode = True  # the skill's folder is not ours to write in

import theme

BLOCKS = ["chart", "table", "image", "bullets", "bullets2"]
CHARTS = {
    "bar": XL_CHART_TYPE.COLUMN_CLUSTERED,
    "barh": XL_CHART_TYPE.BAR_CLUSTERED,
    "stacked": XL_CHART_TYPE.COLUMN_STACKED,
    "line": XL_CHART_TYPE.LINE,
    "pie": XL_CHART_TYPE.PIE,
}
FIGURE = re.compile(r"[-+−(]?[$€£¥]?\d[\d.,\s]*(%|[kKmMx×]|bn|pp|€)?\)?|[-–—]|")


class BadInput(Exception):
    """Something that the caller can mend."""


class LiteralWorkbook(CategoryWorkbookWriter):
    """The sheet behind a chart. python-pptx would store a label that starts with = as a formula."""

    @contextmanager
    def _open_worksheet(self, xlsx_file: Any) -> Iterator[tuple[Any, Any]]:
        with xlsxwriter.Workbook(xlsx_file, {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            yield book, sheet


class LiteralData(CategoryChartData):
    @property
    def _workbook_writer(self) -> LiteralWorkbook:
        return LiteralWorkbook(self)


def check_keys(given: Any, needed: list[str], optional: list[str]) -> None:
    if not isinstance(given, dict) or not set(needed) <= set(given) <= {*needed, *optional}:
        found = list(given) if isinstance(given, dict) else type(given).__name__
        raise BadInput(f"expected an object with {needed} and perhaps {optional}, but found {found}")


def listed(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise BadInput(f"{name} must be a list, and not empty")
    return value


def plain(value: Any) -> str:
    if isinstance(value, (list, dict)):
        raise BadInput(f"expected text, but found {value}")
    return "" if value is None else re.sub(r"[\x00-\x08\x0b-\x1f]", " ", str(value))


def ems(text: str) -> float:
    return sum(1 if unicodedata.east_asian_width(char) in "WF" else 0.52 for char in text)


def line_count(text: str, points: float, width: int) -> int:
    """An estimate on the safe side, as only the viewer knows its fonts."""
    room = max(width - Inches(0.2), Pt(points))
    return sum(max(math.ceil(ems(line) * Pt(points) / room), 1) for line in text.split("\n"))


def add_bullets(place: Any, given: Any) -> bool:
    """A list within the list holds sub-points. Says whether it all fits."""
    groups = (item if isinstance(item, list) else [item] for item in listed(given, "bullets"))
    items = [(plain(text), int(group is item)) for item, group in zip(given, groups) for text in group]

    def fits(points: int) -> bool:
        lines = sum(
            line_count(text, points - 4 * level, place.width - Inches(0.4 + 0.4 * level)) for text, level in items
        )
        return bool((1.2 * lines + 0.6 * len(items)) * Pt(points) <= place.height)

    points = next((points for points in (theme.BODY_POINTS, 20) if fits(points)), 18)
    for at, (text, level) in enumerate(items):
        paragraph = place.text_frame.add_paragraph() if at else place.text_frame.paragraphs[0]
        paragraph.text, paragraph.level = text, level
        for run in paragraph.runs if points < theme.BODY_POINTS else []:
            run.font.size = Pt(points - 4 * level)
    return fits(points)


def column_widths(rows: list[list[str]], points: int, room: int) -> tuple[list[int], bool]:
    """Each column gets its longest word, and a share of what is left. Also says whether there was room for that."""
    columns = list(zip(*rows))
    words = [max(map(ems, re.findall(r"[!-\u2e7f]+", " ".join(column))), default=1) for column in columns]
    least = [Pt(points) * 1.25 * word + Inches(0.2) for word in words]  # figures and bold type are wide
    shares = [min(max(map(ems, column)), 30) + 1 for column in columns]
    spare = max(room - sum(least), 0)
    widths = [need + spare * share / sum(shares) for need, share in zip(least, shares)]
    return [int(width * room / sum(widths)) for width in widths], spare > 0


def add_table(place: Any, given: Any) -> bool:
    rows = [[plain(cell) for cell in listed(row, "each row")] for row in listed(given, "table")]
    if odd := next((at for at, row in enumerate(rows, 1) if len(row) != len(rows[0])), None):
        raise BadInput(f"row {odd} of the table has {len(rows[odd - 1])} cells, but the header has {len(rows[0])}")
    room = place.height
    for points in (20, 18, 16, 14, 12):
        widths, words_fit = column_widths(rows, points, place.width)
        lines = [max(line_count(text, points, width) for text, width in zip(row, widths)) for row in rows]
        heights = [Pt(points * (1.2 * count + 1)) for count in lines]
        if fits := words_fit and sum(heights) <= room:
            break
    table = TablePlaceholder(place.element, place._parent).insert_table(len(rows), len(widths)).table
    for at, width in enumerate(widths):
        table.columns[at].width = width
        is_figures = at > 0 and all(FIGURE.fullmatch(row[at]) for row in rows[1:])
        for line, row in enumerate(rows):
            table.rows[line].height = heights[line]
            cell = table.cell(line, at)
            cell.text, cell.vertical_anchor = row[at], MSO_ANCHOR.MIDDLE
            for paragraph in cell.text_frame.paragraphs:
                paragraph.alignment = PP_ALIGN.RIGHT if is_figures else PP_ALIGN.LEFT
                for text in [paragraph, *paragraph.runs]:
                    text.font.size = Pt(points)
            if line:
                cell.fill.solid()
                cell.fill.fore_color.theme_color = (
                    MSO_THEME_COLOR.BACKGROUND_1 if line % 2 else MSO_THEME_COLOR.BACKGROUND_2
                )
    return bool(fits)


def add_chart(place: Any, given: Any) -> None:
    check_keys(given, ["type", "categories", "series"], ["format", "title"])
    kind, series, categories = given["type"], given["series"], listed(given["categories"], "categories")
    if kind not in list(CHARTS) or not isinstance(series, dict) or not series:
        raise BadInput(f"a chart needs a type from {list(CHARTS)}, and series as an object of names and lists")
    data: Any = LiteralData()
    data.categories = [plain(category) or " " for category in categories]
    for name, values in series.items():
        is_numeric = all(
            value is None or (type(value) in (int, float) and math.isfinite(value)) for value in listed(values, name)
        )
        if len(values) != len(categories) or not is_numeric:
            raise BadInput(f"series {name!r} needs {len(categories)} JSON numbers or nulls, one for each category")
        if kind == "pie" and (len(series) > 1 or any((value or 0) < 0 for value in values)):
            raise BadInput("a pie takes one series with no negative value")
        data.add_series(plain(name), values)
    chart = ChartPlaceholder(place.element, place._parent).insert_chart(CHARTS[kind], data).chart
    style_chart(chart, kind, plain(given.get("format", "General")), plain(given.get("title")))


def style_chart(chart: Any, kind: str, number_format: str, title: str) -> None:
    plot = chart.plots[0]
    chart.font.size, chart.has_title = Pt(14), bool(title)
    if title:
        chart.chart_title.text_frame.text = title
        chart.chart_title.text_frame.paragraphs[0].runs[0].font.size = Pt(16)
    chart.has_legend = len(plot.series) > 1 or kind == "pie"
    if chart.has_legend:
        chart.legend.position, chart.legend.include_in_layout = XL_LEGEND_POSITION.BOTTOM, False
    is_labelled = kind == "pie" or (kind.startswith("bar") and len(plot.series) * len(plot.categories) <= 12)
    plot.vary_by_categories = kind == "pie"
    for series in plot.series:
        if is_labelled:
            labels = series.data_labels
            labels.show_value, labels.number_format, labels.number_format_is_linked = True, number_format, False
            labels.font.size = Pt(14)
            if kind == "pie":
                labels.position = XL_LABEL_POSITION.OUTSIDE_END
        if kind == "line":
            series.smooth = False
        elif kind != "pie":
            series.invert_if_negative = False
    if kind == "pie":
        return
    values, categories = chart.value_axis, chart.category_axis
    values.visible = values.has_major_gridlines = not is_labelled
    values.tick_labels.number_format, values.tick_labels.number_format_is_linked = number_format, False
    values.format.line.fill.background()
    if not is_labelled:
        values.major_gridlines.format.line.color.rgb = RGBColor.from_string("E4E7EB")
    values.major_tick_mark = categories.major_tick_mark = XL_TICK_MARK.NONE
    categories.reverse_order, categories.tick_label_position = kind == "barh", XL_TICK_LABEL_POSITION.LOW
    if kind != "line":
        plot.gap_width = 60
        if all((value or 0) >= 0 for series in plot.series for value in series.values):
            values.minimum_scale = 0  # or PowerPoint cuts the bars short when they are close


def add_image(slide: Any, place: Any, path: Path, description: str) -> None:
    picture = slide.shapes.add_picture(str(path), place.left, place.top)
    scale = min(place.width / picture.width, place.height / picture.height)
    picture.width, picture.height = int(picture.width * scale), int(picture.height * scale)
    picture.left += (place.width - picture.width) // 2
    picture.top += (place.height - picture.height) // 2
    picture.element.xpath(".//p:cNvPr")[0].set("descr", description)
    place.element.getparent().remove(place.element)


def add_footers(slide: Any, source: str) -> None:
    """python-pptx leaves a layout's footer and slide number off new slides."""
    for shape in slide.slide_layout.placeholders:
        kind = shape.element.ph.get("type")
        if kind == "sldNum" or (kind == "ftr" and source):
            footer = copy.deepcopy(shape.element)
            footer.xpath(".//p:cNvPr")[0].set("id", str(max(other.shape_id for other in slide.shapes) + 1))
            slide.shapes.element.append(footer)
            if kind == "ftr":
                slide.shapes[-1].text = source


def add_slide(deck: Any, given: Any, folder: Path) -> list[str]:
    """Returns what does not fit."""
    check_keys(given, ["title"], ["subtitle", *BLOCKS, "source", "notes"])
    blocks, title = [name for name in BLOCKS if name in given], plain(given["title"])
    if len(blocks) > 2 or (blocks and "subtitle" in given) or (not blocks and "source" in given):
        raise BadInput(f"a slide has a subtitle, or else one or two of {BLOCKS} and perhaps a source")
    layouts = ["Section Header" if len(deck.slides) else "Title Slide", "Title and Content", "Two Content"]
    slide = deck.slides.add_slide(deck.slide_layouts.get_by_name(layouts[len(blocks)]))
    heading, *places = slide.placeholders
    heading.text = title
    overflows = ["title"] if line_count(title, theme.TITLE_POINTS if blocks else 44, heading.width) > 2 else []
    for name, place in zip(blocks, places):
        if name == "chart":
            add_chart(place, given[name])
        elif name == "image":
            add_image(slide, place, folder / plain(given[name]), title)
        elif not (add_table if name == "table" else add_bullets)(place, given[name]):
            overflows.append(name)
    if blocks:
        add_footers(slide, plain(given.get("source")))
    elif given.get("subtitle"):
        places[0].text = plain(given["subtitle"])
    else:
        places[0].element.getparent().remove(places[0].element)
    if given.get("notes"):
        slide.notes_slide.notes_text_frame.text = plain(given["notes"])
    return overflows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outline", type=Path)
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    if given.out.suffix.lower() != ".pptx":
        raise BadInput("the output must end in .pptx")
    outline = json.loads(given.outline.read_bytes())
    check_keys(outline, ["slides"], ["accent"])
    accent = plain(outline.get("accent", "0072B2")).removeprefix("#")
    if not re.fullmatch("[0-9A-Fa-f]{6}", accent):
        raise BadInput("accent must be a colour such as #0072B2")
    deck = theme.new_deck(accent)
    for number, slide in enumerate(listed(outline["slides"], "slides"), 1):
        try:
            for part in add_slide(deck, slide, given.outline.parent):
                print(f"WARNING: slide {number}: too much text in the {part}; cut it or split the slide")
        except (BadInput, OSError) as error:
            raise BadInput(f"slide {number}: {error}") from error
    about = deck.core_properties
    about.title, about.author, about.last_modified_by, about.comments = (
        deck.slides[0].shapes.title.text[:255],
        "",
        "",
        "",
    )
    about.created = about.modified = dt.datetime.now(dt.timezone.utc)
    given.out.parent.mkdir(parents=True, exist_ok=True)
    deck.save(given.out)
    print(f"Wrote {given.out} with {len(deck.slides)} slides")


if __name__ == "__main__":
    try:
        main()
    except (BadInput, OSError, ValueError) as problem:
        sys.exit(f"Error: {problem}")
