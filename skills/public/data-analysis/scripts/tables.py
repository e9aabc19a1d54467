"""Profiles CSV files and workbooks, or runs SQL over them. It says how it read each, and what is in doubt."""

from __future__ import annotations

import argparse
import csv
import datetime as dt
import io
import json
import re
import sqlite3
import statistics
import sys
from collections import Counter
from pathlib import Path

sys.dont_write_bytecode = True  # the skill's folder is not ours to write in

import grids
import layout
from columns import is_value
from grids import BadInput, Cell, Options
from layout import Table

SHOWN_ROWS = 50
SHOWN_REMARKS = 25
SHEET_ROWS = 1_048_575
SHEET_CELL_CHARS = 32_767


def load(paths: list[Path], options: Options) -> list[Table]:
    tables = []
    for path in paths:
        try:
            found = [table for grid in grids.read(path, options) if (table := layout.read(grid, options))]
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from error
        if not found:
            raise BadInput(f"{path}: it is empty")
        tables += found
    names = [re.sub(r"^(?=\d|$|sqlite_)", "t_", re.sub(r"\W+", "_", table.name).strip("_").lower()) for table in tables]
    for table, name in zip(tables, layout.unique(names)):
        table.name = name
    known = [column.name for table in tables for column in table.columns]
    if unknown := [name for name in options.text if name not in known]:
        raise BadInput(f"--text names no column: {unknown[0]!r} is not one of {known}")
    return tables


def rows_of(table: Table) -> list[tuple[Cell, ...]]:
    return list(zip(*(column.values for column in table.columns)))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def shown(cell: Cell) -> str:
    if cell is None:
        return "NULL"
    text = f"{cell:.14g}" if isinstance(cell, float) else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(cell))
    return text if len(text) <= 120 else text[:119] + "…"


def print_remarks(table: Table) -> None:
    for label, remarks in (("note", table.notes), ("DOUBT", table.doubts)):
        for remark in remarks[:SHOWN_REMARKS]:
            print(f"{label} [{table.name}] {remark}")
        if len(remarks) > SHOWN_REMARKS:
            print(f"{label} [{table.name}] and {len(remarks) - SHOWN_REMARKS} more")


def print_rows(names: list[str], rows: list[tuple[Cell, ...]]) -> None:
    for row in [tuple(names), *rows]:
        print(" | ".join(map(shown, row)))


def profile(table: Table) -> None:
    rows = rows_of(table)
    print(f"Table {table.name}: {len(rows)} rows, {len(rows) - len(set(rows))} of them exact duplicates")
    for column in table.columns:
        values = [value for value in column.values if value is not None]
        facts = f"{column.kind}, {len(rows) - len(values)} missing, {len(set(values))} distinct"
        if column.kind == "number":
            numbers = [float(value) for value in values]
            for measure in (min, statistics.median, statistics.fmean, max, sum):
                facts += f", {measure.__name__.removeprefix('f')} {shown(measure(numbers))}"
        elif column.kind == "date":
            facts += f", from {min(values)} to {max(values)}"
        elif values:
            facts += ", mostly " + ", ".join(f"{shown(text)} ({n})" for text, n in Counter(values).most_common(4))
            if twins := len(set(values)) - len({" ".join(str(value).casefold().split()) for value in values}):
                table.doubts.append(f"{column.name}: {twins} values differ from another only in case or spacing")
        print(f"  {quoted(shown(column.name))}: {facts}")
    print_rows([column.name for column in table.columns], rows[:3])
    print_remarks(table)


def query(tables: list[Table], sql: str) -> tuple[list[str], list[tuple[Cell, ...]]]:
    database = sqlite3.connect(":memory:")
    known = {}
    for table in tables:
        known[table.name] = [column.name for column in table.columns]
        # REAL, or SQLite would divide whole numbers as integers.
        kinds = ", ".join(f"{quoted(c.name)} {'REAL' if c.kind == 'number' else 'TEXT'}" for c in table.columns)
        database.execute(f"CREATE TABLE {quoted(table.name)} ({kinds})")
        marks = ", ".join("?" * len(table.columns))
        database.executemany(f"INSERT INTO {quoted(table.name)} VALUES ({marks})", rows_of(table))
    # SQLite takes a misspelt name in double quotes for a string, and sums it to 0. In grave accents it is an error.
    strict = re.sub(r"""'[^']*'|"((?:[^"]|"")*)["]""", requote, sql)
    try:
        cursor = database.execute(strict)
        rows = [tuple(map(tidy, row)) for row in cursor]
    except (sqlite3.Error, sqlite3.Warning) as error:
        raise BadInput(f"{error}. The tables are {known}; strings go in single quotes") from error
    return layout.unique([about[0].replace("`", "") for about in cursor.description or []]), rows


def requote(found: re.Match[str]) -> str:
    return found[0] if found[1] is None else "`" + found[1].replace('""', '"').replace("`", "``") + "`"


def tidy(cell: Cell) -> Cell:
    """Drops the noise of binary fractions: 0.1 + 0.2 is 0.3, and 3.0 is 3."""
    if not isinstance(cell, float):
        return cell
    value = float(f"{cell:.15g}")
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def as_csv(names: list[str], rows: list[tuple[Cell, ...]]) -> bytes:
    def inert(cell: Cell) -> Cell:
        """A spreadsheet would run such text as a formula."""
        return "'" + cell if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell

    text = io.StringIO()
    csv.writer(text).writerows([inert(cell) for cell in row] for row in [tuple(names), *rows])
    return text.getvalue().encode("utf-8-sig")


def as_json(names: list[str], rows: list[tuple[Cell, ...]]) -> bytes:
    return json.dumps([dict(zip(names, row)) for row in rows], ensure_ascii=False).encode()


def as_xlsx(names: list[str], rows: list[tuple[Cell, ...]]) -> bytes:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    if len(rows) > SHEET_ROWS or any(len(str(cell)) > SHEET_CELL_CHARS for row in rows for cell in row):
        raise BadInput("the result has more rows, or longer text, than a sheet can hold; write a .csv")
    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    for line, row in enumerate([tuple(names), *rows], 1):
        for place, value in enumerate(row, 1):
            cell = sheet.cell(line, place, ILLEGAL_CHARACTERS_RE.sub(" ", value) if isinstance(value, str) else value)
            if isinstance(value, str):
                cell.data_type = "s"  # never a formula
                if line > 1 and re.fullmatch(r"(19|20)\d\d-\d\d-\d\d", value) and is_value(value):
                    cell.value = dt.date.fromisoformat(value)
    for place, name in enumerate(names, 1):
        sheet.cell(1, place).font = Font(bold=True)
        longest = max(len(shown(cell)) for cell in [name, *(row[place - 1] for row in rows[:200])])
        sheet.column_dimensions[get_column_letter(place)].width = min(longest + 4, 60)
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def save(path: Path, sources: list[Path], names: list[str], rows: list[tuple[Cell, ...]]) -> None:
    encode = {".csv": as_csv, ".json": as_json, ".xlsx": as_xlsx}.get(path.suffix.lower())
    if not encode:
        raise BadInput("--out must end in .csv, .json or .xlsx")
    if path.exists() and any(path.samefile(source) for source in sources):
        raise BadInput(f"--out would overwrite the input {path}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(names, rows))
    print(f"Wrote {len(rows)} rows to {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--sql", help="one SQLite query; without it, the tables are profiled")
    parser.add_argument("--out", type=Path, help="save the query's whole result as .csv, .json or .xlsx")
    parser.add_argument("--encoding")
    parser.add_argument("--delimiter", choices=[*grids.DELIMITERS, " ", ":"])
    parser.add_argument("--header-row", type=int, help="the header's line, or 0 for none")
    parser.add_argument("--decimal", choices=".,")
    parser.add_argument("--dates", choices=["dmy", "mdy"])
    parser.add_argument("--text", action="append", default=[], metavar="COLUMN", help="keep this column as written")
    parser.add_argument("--keep-rows", action="store_true", help="keep what looks like totals and footnotes")
    given = vars(parser.parse_args())
    files, sql, out = given.pop("files"), given.pop("sql"), given.pop("out")
    if out and not sql:
        parser.error("--out needs --sql")

    tables = load(files, Options(**given))
    if not sql:
        for table in tables:
            profile(table)
        return
    names, rows = query(tables, sql)
    print_rows(names, rows[:SHOWN_ROWS])
    if len(rows) > SHOWN_ROWS:
        print(f"… and {len(rows) - SHOWN_ROWS} more rows")
    for table in tables:
        print_remarks(table)
    if out:
        save(out, files, names, rows)


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        main()
    except (BadInput, OSError) as problem:
        sys.exit(f"Error: {problem}")
