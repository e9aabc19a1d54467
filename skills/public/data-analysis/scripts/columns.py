"""Reads a column as numbers, dates or text. One convention holds for a whole column, and a guess is always told."""

from __future__ import annotations

import datetime as dt
import math
import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache

from grids import Cell, Options

MISSING = {"na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", "--", "–", "—", ".", "?", "\\n"}
UNIT = re.compile(r"(?:US|R|A|C|HK)?\$|[€£¥₹₩₽元%]|\b(?:USD|EUR|GBP|CHF|JPY|CNY|RMB|CAD|AUD|INR|SEK|kr|zł)\b")
NUMBER = {
    point: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}})(?:[{point}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for point, group in (".,", ",.")
}
SIMPLE = re.compile(r"-?\d{1,18}(?:([.,])(\d+))?")  # most cells, which can skip the slow way
IDENTIFIER = re.compile(r"0\d+|\d{16,}|\+\d{9,}")
DATE = re.compile(r"(\d{1,4})[-/.年] ?(\d{1,2})[-/.月] ?(\d{1,4})日?")
TIME = re.compile(r",?[ T](\d{1,2}):(\d\d)(:\d\d(?:\.\d+)?)? ?([AP]M)? ?(Z|[-+]\d\d:?\d\d)?$", re.IGNORECASE)
NAMED_MONTHS = [f"{order} {year}" for order in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")]


@dataclass
class Column:
    name: str
    kind: str
    values: list[Cell]
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    point: str = "."
    strays: list[Cell] | None = None  # the cells that did not fit the kind, so that they are not lost


@lru_cache(maxsize=1 << 16)
def number(cell: Cell, point: str) -> int | float | None:
    """`point` is the decimal mark."""
    if not isinstance(cell, str):
        return cell
    if simple := SIMPLE.fullmatch(cell):
        if simple[1] in (None, point):
            return float(cell.replace(",", ".")) if simple[1] else int(cell)
        if len(simple[2]) != 3:
            return None
    text = UNIT.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-").replace("’", "'").strip().lstrip("'")
    signed = re.fullmatch(r"\((.*)\)|[-–](.*)|(.*)-", text)
    text = ("".join(signed.groups("")) if signed else text.removeprefix("+")).strip()
    if not NUMBER[point].fullmatch(text):
        return None
    plain = re.sub(rf"[^\deE+\-{point}]", "", text).replace(",", ".")
    try:
        value = int(plain) if plain.isdigit() and len(plain) < 19 else float(plain)
    except ValueError:
        return None
    return (-value if signed else value) if math.isfinite(value) else None


@lru_cache(maxsize=1 << 16)
def date(cell: Cell, order: str) -> str | None:
    """In ISO form. `order` is dmy or mdy, and matters only if the year comes last."""
    text, clock = str(cell), ""
    if SIMPLE.fullmatch(text):
        return None
    if time := TIME.search(text):
        hour = int(time[1]) % 12 + 12 * (time[4].upper() == "PM") if time[4] else int(time[1])
        text, clock = text[: time.start()], f" {hour:02}:{time[2]}{time[3] or ':00'}{time[5] or ''}"
    if parts := DATE.fullmatch(text):
        text = " ".join(parts.groups())
        day_and_month = "%d %m" if order == "dmy" else "%m %d"
        forms = ["%Y %m %d"] if len(parts[1]) == 4 else [f"{day_and_month} %Y", f"{day_and_month} %y"]
    else:
        text = re.sub(r"[-/.,\s]+", " ", text)
        forms = NAMED_MONTHS if re.fullmatch(r"(\d\d? \w+|\w+ \d\d?) \d+", text) else []
    for form in forms:
        try:
            return dt.datetime.strptime(text, form).date().isoformat() + clock
        except ValueError:
            continue
    return None


def is_value(cell: Cell) -> bool:
    """Whether it is a number or a date under any convention."""
    return any(number(cell, point) is not None for point in ".,") or any(date(cell, o) for o in ("dmy", "mdy"))


def proven_point(cells: list[Cell]) -> str | None:
    """The decimal mark under which more of the cells are numbers."""
    dots, commas = (sum(number(cell, point) is not None for cell in cells) for point in ".,")
    return None if dots == commas else "." if dots > commas else ","


def read(name: str, cells: list[Cell], options: Options, likely_point: str) -> Column:
    as_text = Column(name, "text", [None if cell is None else str(cell) for cell in cells])
    present = [None if str(cell).lower() in MISSING else cell for cell in cells]
    filled = [cell for cell in present if cell is not None]
    if name in options.text or not filled:
        return as_text
    if code := next((cell for cell in filled if isinstance(cell, str) and IDENTIFIER.fullmatch(cell)), None):
        as_text.notes.append(f"kept as text, because {code} looks like an identifier")
        return as_text

    readings = (as_numbers(name, present, options, likely_point), as_dates(name, present, options))
    column = min(readings, key=lambda reading: reading.values.count(None))
    strays = [cell if value is None else None for cell, value in zip(present, column.values)]
    odd = [cell for cell in strays if cell is not None]
    examples = ", ".join(repr(cell)[:40] for cell in list(dict.fromkeys(odd))[:3])
    if len(odd) * 2 >= len(filled):
        if len(odd) < 0.8 * len(filled) or all(re.match(r"[<>~]? ?-?\d[\d.,]* ?\D{1,5}$", str(c)) for c in filled):
            as_text.doubts.append(f"kept as text because of {examples}; do not sum or sort it as it is")
        return as_text
    if odd:
        column.strays = strays
        column.doubts.append(f"{len(odd)} cells such as {examples} are no {column.kind}: NULL here, kept in {name}_raw")
    if blanks := present.count(None) - cells.count(None):
        column.notes.append(f"{blanks} cells such as 'n/a' or '-' are read as missing")
    return column


def as_numbers(name: str, cells: list[Cell], options: Options, likely_point: str) -> Column:
    proven = options.decimal or proven_point(cells)
    point = proven or likely_point
    column = Column(name, "number", [number(cell, point) for cell in cells], point=point)
    if not proven and (unclear := next((cell for cell in cells if number(cell, ".") != number(cell, ",")), None)):
        other = "," if point == "." else "."
        column.doubts.append(
            f"{unclear} is read as {number(unclear, point)} but could be {number(unclear, other)}; "
            f"if so, pass --decimal '{other}'"
        )
    elif proven == ",":
        column.notes.append("the comma is the decimal mark")
    marked = (cell for cell, value in zip(cells, column.values) if isinstance(cell, str) and value is not None)
    units = sorted({unit for cell in marked for unit in UNIT.findall(cell)})
    if len(units) > 1:
        column.doubts.append(f"mixes the units {' '.join(units)}, so a sum means nothing; see them with --text")
    elif units:
        column.notes.append(f"in {units[0]}")
    is_serial = all(value is None or 20_000 < float(value) < 60_000 for value in column.values)
    if is_serial and re.search(r"(?i)(?<![a-z])(date|datum|day)(?![a-z])|日期", name):
        column.doubts.append("may hold Excel day numbers; date('1899-12-30', x || ' days') converts them")
    return column


def as_dates(name: str, cells: list[Cell], options: Options) -> Column:
    dmy, mdy = (Column(name, "date", [date(cell, order) for cell in cells]) for order in ("dmy", "mdy"))
    if options.dates:
        return dmy if options.dates == "dmy" else mdy
    pairs = [(cell, a, b) for cell, a, b in zip(cells, dmy.values, mdy.values) if a != b]
    fits_dmy, fits_mdy = all(a for _, a, _ in pairs), all(b for _, _, b in pairs)
    if not pairs:
        return dmy
    if fits_dmy != fits_mdy or (fits_dmy and all(re.match(r"\d+\.", str(cell)) for cell, _, _ in pairs)):
        column = dmy if fits_dmy else mdy
        column.notes.append(f"the {'day' if fits_dmy else 'month'} comes first in the file")
        return column
    cell, a, b = pairs[0]
    why = f"{cell} could be {a} or {b}" if fits_dmy else "some dates have the day first and some the month"
    doubt = f"left as text: {why}; settle it with --dates dmy or --dates mdy"
    return Column(name, "text", [None if cell is None else str(cell) for cell in cells], doubts=[doubt])
