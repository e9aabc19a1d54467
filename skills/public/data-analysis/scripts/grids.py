"""Turns a CSV file or a workbook into grids of cells, without yet deciding what the cells mean."""

from __future__ import annotations

import codecs
import csv
import datetime as dt
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Union

Cell = Union[str, int, float, None]
Row = tuple[int, list[Cell]]  # with its line number

MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
DELIMITERS = "\t;|,"  # a tie goes to the earlier one, as commas also occur in numbers


class BadInput(Exception):
    """Something that the caller can mend."""


@dataclass
class Options:
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    dates: str | None = None
    text: list[str] = field(default_factory=list)
    keep_rows: bool = False


@dataclass
class Grid:
    name: str
    rows: list[Row] = field(default_factory=list)
    delimiter: str = ""
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def read(path: Path, options: Options) -> list[Grid]:
    data = path.read_bytes()
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadInput("it is an encrypted workbook or an old .xls file; ask for an unprotected .xlsx or a CSV")
    if data.startswith(b"PK\x03\x04"):
        return sheets(data, path.stem)
    grid = Grid(path.stem)
    text = decode(data, options.encoding, grid).lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        raise BadInput("it holds NUL bytes, so it is binary or damaged; if it is text, pass --encoding")
    if text.startswith(("%PDF", "<?xml", "<html", "<!DOCTYPE", "[{", '{"')):
        raise BadInput("it is neither CSV text nor an .xlsx workbook")
    if hint := re.match(r'"?sep=(.)"?(?=[\r\n])', text):
        text, grid.delimiter = text[hint.end() :], hint[1]
    grid.delimiter = options.delimiter or grid.delimiter or guess_delimiter(text)
    if grid.delimiter != ",":
        grid.notes.append(f"cells are separated by {grid.delimiter!r}")
    try:
        grid.rows = split(text, grid.delimiter, strict=True)
    except csv.Error:
        grid.rows = split(text, grid.delimiter)
        if line := next((n for n, cells in grid.rows if any("\n" in str(cell) for cell in cells)), None):
            grid.doubts.append(f"quotes are unbalanced, so a cell may have swallowed the lines after line {line}")
    return [grid]


def decode(data: bytes, encoding: str | None, grid: Grid) -> str:
    encoding = encoding or next((name for mark, name in MARKS.items() if data.startswith(mark)), None)
    if not encoding and data.count(0) > len(data) / 8:
        encoding = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
    try:
        return data.decode(encoding or "utf-8")
    except (UnicodeError, LookupError) as error:
        if encoding:
            raise BadInput(f"it cannot be read as {encoding}: {error}") from error
    encoding = guess_encoding(data)
    text = data.decode(encoding, "replace")
    sample = ", ".join(list(dict.fromkeys(re.findall(r"\w*[^\x00-\x7f]\w*", text[:100_000])))[:3])
    grid.doubts.append(f"not UTF-8, so read as {encoding}; if {sample[:80]!r} looks garbled, pass --encoding")
    return text


def guess_encoding(data: bytes) -> str:
    """Most byte pairs are valid GBK, so a reading must also give mostly common characters outside Latin words."""
    for encoding, common in (("gb18030", "gb2312"), ("cp932", "iso2022_jp"), ("big5", "big5")):
        try:
            text = data.decode(encoding)[:100_000]
        except UnicodeError:
            continue
        wide = re.findall(r"[^\x00-\x7f]", text)
        usual = sum(bool(char.encode(common, "ignore")) for char in wide)
        in_words = len(re.findall(r"(?<=[A-Za-z])[^\x00-\x7f]|[^\x00-\x7f](?=[a-z])", text))
        if usual >= 0.9 * len(wide) and in_words < 0.5 * len(wide):
            return encoding
    return "cp1252"


def split(text: str, delimiter: str, strict: bool = False) -> list[Row]:
    csv.field_size_limit(1 << 30)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict)
    rows: list[Row] = []
    line = 1
    for cells in reader:
        rows.append((line, [cell.strip() or None for cell in cells]))
        line = reader.line_num + 1
    return rows


def guess_delimiter(text: str) -> str:
    """The one that gives the longest steady run of equally wide rows."""

    def steadiness(delimiter: str) -> int:
        widths = [len(cells) for _, cells in split(text[:100_000], delimiter) if any(cells)]
        wide = [at for at, width in enumerate(widths) if width > 1]
        if len(wide) * 4 < len(widths) or not wide:
            return 0
        usual = Counter(widths[at] for at in wide).most_common(1)[0][1]
        return usual + 2 * len(wide) - (wide[-1] + 1 - wide[0])

    heading, *lines = text[:100_000].split()[:200] or [""]
    is_one_column = "," not in heading and all(re.fullmatch(r"-?[\d.]+(,\d+)?", line) for line in lines)
    best = max(DELIMITERS, key=steadiness)
    return "\t" if is_one_column or not steadiness(best) else best


def sheets(data: bytes, stem: str) -> list[Grid]:
    import openpyxl  # here, so that CSV files need only the standard library

    try:
        values, formulas = (openpyxl.load_workbook(io.BytesIO(data), data_only=only) for only in (True, False))
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML readers raise
        raise BadInput(f"it is damaged, or not an .xlsx workbook ({error})") from error
    grids = []
    for sheet in values.worksheets:
        grid = Grid(stem if len(values.worksheets) == 1 else f"{stem}_{sheet.title}")
        grid.rows = [(line, [sheet_cell(cell) for cell in row]) for line, row in enumerate(sheet.iter_rows(), 1)]
        for merged in sheet.merged_cells.ranges:
            covered = grid.rows[merged.min_row - 1 : merged.max_row]
            label = covered[0][1][merged.min_col - 1] if covered else None
            if isinstance(label, str) and merged.min_col == merged.max_col:
                for _, cells in covered:
                    cells[merged.min_col - 1] = label
        written = (cell for row in formulas[sheet.title].iter_rows() for cell in row if cell.data_type == "f")
        unknown = [cell.coordinate for cell in written if sheet[cell.coordinate].value is None]
        if unknown:
            grid.doubts.append(f"{len(unknown)} formulas, from {unknown[0]} on, have no saved result and read as empty")
        if sheet.sheet_state != "visible" or any(row.hidden for row in sheet.row_dimensions.values()):
            grid.doubts.append("this sheet or some of its rows are hidden in the workbook, and are included here")
        grids.append(grid)
    return grids


def sheet_cell(cell: Any) -> Cell:
    value = cell.value
    if isinstance(value, dt.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if value is None or type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    return str(value).strip() or None
