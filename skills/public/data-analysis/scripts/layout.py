"""Finds the table in a grid: its header, and the titles, totals and footnotes that are not data."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import columns
from columns import Column, is_value, number
from grids import BadInput, Cell, Grid, Options, Row

TOTAL_WORDS = "(?:grand |sub-?)?totals?|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|totaal|totale|somme|итого"
TOTAL = re.compile(rf"^(?:{TOTAL_WORDS})\b|\b(?:{TOTAL_WORDS})\W*$|[合总總小共]\s*[计計]", re.IGNORECASE)
HEAD_ROWS = 30


@dataclass
class Table:
    name: str
    columns: list[Column]
    notes: list[str]
    doubts: list[str]


def filled(row: Row) -> list[Cell]:
    return [cell for cell in row[1] if cell is not None]


def show(row: Row) -> str:
    return f"line {row[0]} ({' | '.join(map(str, filled(row)))[:70]!r})"


def extent(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row[1]) if cell is not None), default=0)


def is_wordy(row: Row) -> bool:
    return not any(is_value(cell) for cell in filled(row))


def read(grid: Grid, options: Options) -> Table | None:
    rows = [row for row in grid.rows if filled(row)]
    if not rows:
        return None
    header, body = split_header(aligned(rows), grid, options)
    if not options.keep_rows:
        body = without_asides(header, body, grid)
    header, *body = aligned([header, *body])
    names = unique([" ".join(str(cell or f"column_{at}").split()) for at, cell in enumerate(header[1], 1)])
    beyond = [row for row in body if extent(row) > extent(header) > 0]
    if beyond:
        grid.doubts.append(f"{len(beyond)} rows go beyond the header and may be shifted, first {show(beyond[0])}")

    # A column that cannot show its own decimal mark most likely has that of the others.
    proven = {columns.proven_point([cells[at] for _, cells in body[:1000]]) for at in range(len(names))}
    point = "," if "," in proven or (grid.delimiter == ";" and "." not in proven) else "."

    def typed(data: list[Row]) -> list[Column]:
        return [columns.read(name, [cells[at] for _, cells in data], options, point) for at, name in enumerate(names)]

    found = typed(body)
    if not options.keep_rows and len(data := without_totals(body, found, point, grid)) < len(body):
        found = typed(data)
    found += [Column(f"{column.name}_raw", "text", column.strays) for column in found if column.strays]
    for column, name in zip(found, unique([column.name for column in found])):
        column.name = name
        grid.notes += [f"{name}: {note}" for note in column.notes]
        grid.doubts += [f"{name}: {doubt}" for doubt in column.doubts]
    return Table(grid.name, found, grid.notes, grid.doubts)


def aligned(rows: list[Row]) -> list[Row]:
    """Equally wide, and without the columns that are empty throughout."""
    used = sorted({at for _, cells in rows for at, cell in enumerate(cells) if cell is not None})
    return [(line, [cells[at] if at < len(cells) else None for at in used]) for line, cells in rows]


def unique(names: list[str]) -> list[str]:
    taken: dict[str, str] = {}
    for name in names:
        candidate, copy = name, 1
        while candidate.lower() in taken:
            copy += 1
            candidate = f"{name}_{copy}"
        taken[candidate.lower()] = candidate
    return list(taken.values())


def split_header(rows: list[Row], grid: Grid, options: Options) -> tuple[Row, list[Row]]:
    nameless: Row = (0, [None] * len(rows[0][1]))
    if options.header_row == 0:
        return nameless, rows
    if options.header_row:
        at = next((at for at, row in enumerate(rows) if row[0] == options.header_row), -1)
        if at < 0:
            raise BadInput(f"line {options.header_row} is empty, so it cannot be the header")
    else:
        at = guess_header(rows)
    grid.notes += [f"skipped {show(row)} above the table" for row in rows[:at]]
    header, body = rows[at], rows[at + 1 :]
    if options.header_row or is_wordy(header):
        return header, body
    # Years, months and sizes do head columns, but then they rise from left to right.
    periods = [cell for cell in filled(header) if is_value(cell)]
    are_years = all(re.fullmatch(r"(19|20)\d\d", str(cell)) for cell in periods)
    are_dates = len(periods) > 1 and all(number(cell, ".") is None and number(cell, ",") is None for cell in periods)
    if are_years or are_dates:
        return header, body
    grid.doubts.append(f"{show(header)} is read as data; if it is the header, pass --header-row {header[0]}")
    return nameless, rows[at:]


def guess_header(rows: list[Row]) -> int:
    widths = Counter(len(filled(row)) for row in rows[:1000])
    width = max(widths, key=lambda count: (widths[count] * count, count))
    is_wide = [len(filled(row)) >= max(min(2, width), 0.6 * width) for row in rows[:HEAD_ROWS]]
    first = is_wide.index(True) if any(is_wide) else 0
    # Lines such as "Account; 123" can be as wide as the table. A row of words that opens the values comes after them.
    for at in range(first + 1, min(len(rows) - 1, HEAD_ROWS)):
        above = rows[first:at]
        is_apart = rows[at][0] > rows[at - 1][0] + 1 and all(len(filled(row)) <= 2 for row in above)
        is_wider = all(len(filled(row)) < len(filled(rows[at])) for row in above)
        if is_wide[at] and (is_apart or is_wider) and is_wordy(rows[at]) and not is_wordy(rows[at + 1]):
            return at
    return first


def without_asides(header: Row, body: list[Row], grid: Grid) -> list[Row]:
    data = [row for row in body if row[1] != header[1]]
    if len(data) < len(body):
        grid.notes.append(f"skipped {len(body) - len(data)} repeats of the header")
    if len(data) > 2 and is_wordy(data[0]) and not is_wordy(data[1]) and data[0][1][0] is None:
        grid.doubts.append(f"skipped {show(data.pop(0))} as units or a second header; --keep-rows keeps it")
    end = len(data)
    while end > 1 and len(header[1]) > 1 and len(filled(data[end - 1])) == 1 and is_wordy(data[end - 1]):
        end -= 1
    # A lone short cell right under the table may be a row whose other values are missing.
    while (
        end < len(data)
        and data[end][0] == data[end - 1][0] + 1
        and not re.search(r"[:*#`]|( \S+){3}", str(filled(data[end])[0]))
    ):
        end += 1
    grid.notes += [f"skipped {show(row)} below the table" for row in data[end:]]
    for before, row, after in zip(data, data[1:end], data[2:end]):
        if row[0] > before[0] + 1 and is_wordy(row) and not is_wordy(before) and len(filled(after)) > 1:
            grid.doubts.append(f"another table or section may start at {show(row)}")
            break
    return data[:end]


def without_totals(body: list[Row], typed: list[Column], point: str, grid: Grid) -> list[Row]:
    """A row is a total if it says so and adds up. A firm may be called Total, and a total may be wrong or unnamed."""
    points = {at: column.point if column.kind == "number" else point for at, column in enumerate(typed)}
    labels = [at for at, column in enumerate(typed) if column.kind != "number"]
    whole, part = dict.fromkeys(points, 0.0), dict.fromkeys(points, 0.0)
    data: list[Row] = []
    for row in body:
        values = {at: value for at in points if (value := number(row[1][at], points[at]))}
        is_named = any(isinstance(cell, str) and TOTAL.search(cell) for cell in filled(row)[:2])
        is_last = row is body[-1]
        if is_named or (is_last and len(data) > 1):
            adds_up = any(abs(value - sums[at]) < 0.011 for at, value in values.items() for sums in (whole, part))
            named_cells = sum(row[1][at] is not None for at in labels)
            is_sparse = any(row[1][at] is None and data[-1][1][at] is not None for at in labels) if data else False
            is_total = (
                adds_up and (len(data) > 1 or is_sparse) if is_named else adds_up and is_sparse and not named_cells
            )
            if is_total or (is_named and (is_sparse or (is_last and len(labels) < 2))):
                if is_total and is_named:
                    grid.notes.append(f"left out the totals row at {show(row)}")
                else:
                    flaw = "has no label" if is_total else "is not the sum of the rows above"
                    grid.doubts.append(f"left out {show(row)} as a total, though it {flaw}; --keep-rows keeps it")
                part = dict.fromkeys(points, 0.0)
                continue
            if is_named:
                grid.doubts.append(f"{show(row)} reads like a total but does not add up, so it is kept as data")
        data.append(row)
        for at, value in values.items():
            whole[at] += value
            part[at] += value
    return data
