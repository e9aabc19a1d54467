import csv
import datetime as dt
import json

import openpyxl
import pytest

SALES = [
    {"id": "007", "city": "Köln", "day": "2025-01-31", "amount": 1234.5},
    {"id": "012", "city": "Zürich", "day": "2025-02-01", "amount": -20},
    {"id": "130", "city": "Málaga", "day": "2025-03-02", "amount": 1000},
]
CLEAN = "id,city,day,amount\n007,Köln,2025-01-31,1234.5\n012,Zürich,2025-02-01,-20\n130,Málaga,2025-03-02,1000\n"
GERMAN = (
    "Umsatz, 1. Quartal;;;\r\nStand:;01.04.2025;;\r\n\r\nid;city;day;amount\r\n007;Köln;31.01.2025;1.234,50 €\r\n"
    "012;Zürich;01.02.2025;-20,00 €\r\n;;;\r\n130;Málaga;02.03.2025;1.000 €\r\nSumme;;;2.214,50 €\r\n"
    "\r\nQuelle: SAP\r\n"
)
AMERICAN = (
    'id,city,day,amount\n007,Köln,1/31/25,"$1,234.50"\n012,Zürich,2/1/25,($20.00)\nSubtotal,,,"$1,214.50"\n'
    'id,city,day,amount\n130,Málaga,3/2/25,"$1,000"\n,Grand Total,,"$2,214.50"\n'
)


@pytest.fixture
def read(script, tmp_path):
    """The rows of a file as they were understood, and the doubts about them."""

    def run(content, *options, name="t.csv"):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        printed = script("tables.py", name, "--sql", "select * from t", "--out", "out.json", *options)
        doubts = "\n".join(line for line in printed.splitlines() if line.startswith("DOUBT"))
        return json.loads((tmp_path / "out.json").read_bytes()), doubts

    return run


@pytest.mark.parametrize(
    "text", [CLEAN, GERMAN, AMERICAN, CLEAN.replace(",", "\t"), "sep=|\n" + CLEAN.replace(",", "|")]
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_people_save_them_read_like_a_clean_one(read, text, encoding):
    assert read(text.encode(encoding)) == (SALES, "")


@pytest.mark.parametrize(
    ("encoding", "city"), [("cp1252", "Zürich"), ("cp1252", "Besançon"), ("gbk", "北京"), ("cp932", "東京の店")]
)
def test_an_old_encoding_is_guessed_and_the_guess_is_told(read, encoding, city):
    rows, doubts = read(f"city,n\n{city},1\n".encode(encoding))
    assert rows == [{"city": city, "n": 1}] and "--encoding" in doubts


def test_a_number_with_two_readings_is_a_doubt_until_settled(read):
    text = "item;price\na;1.234\nb;2.500\n"
    assert "1.234 is read as 1234 but could be 1.234" in read(text)[1]
    assert read(text, "--decimal", ".") == ([{"item": "a", "price": 1.234}, {"item": "b", "price": 2.5}], "")


def test_a_date_with_two_readings_is_not_guessed(read):
    text = "day,n\n01/02/2024,1\n"
    rows, doubts = read(text)
    assert rows[0]["day"] == "01/02/2024" and "2024-02-01 or 2024-01-02" in doubts
    assert read(text, "--dates", "mdy") == ([{"day": "2024-01-02", "n": 1}], "")


@pytest.mark.parametrize(
    ("text", "values", "doubt"),
    [
        ("v\n1,5\n2,25\n", [1.5, 2.25], ""),
        ("k,v\na,1\nb,n/a\nc,3\n", [1, None, 3], ""),
        ("k,v\na,1\nb,see note\nc,3\n", [1, None, 3], "kept in v_raw"),
        ("k,v\na,$1\nb,€2\n", [1, 2], "mixes the units"),
        ("k,v\na,4111111111111111111\n", ["4111111111111111111"], ""),
        ("k,v\nShell,5\nTotal,7\nBP,4\n", [5, 7, 4], "does not add up"),
        ("k,v\na,5\nb,7\nTotal,13\n", [5, 7], "is not the sum"),
        ("k,v\na,5\nb,7\n,12\n", [5, 7], "has no label"),
        ("k,v\na,5\nb,7\nc,12\n", [5, 7, 12], ""),
        ("k,v\n甲,5\n乙,7\n合计,12\n", [5, 7], ""),
        ("k,v\n,EUR\na,5\nb,7\n", [5, 7], "as units"),
        ("Account,42\n\nk,v\na,5\nb,7\n", [5, 7], ""),
        ("k,v\na,5\nb,7\nc,1,200\nd,2\n", [5, 7, 1, 2], "may be shifted"),
        ('k,v\na,5\n"b,7\nc,1\n', [5, None], "quotes are unbalanced"),
    ],
)
def test_awkward_rows_are_read_rightly_or_doubted(read, text, values, doubt):
    rows, doubts = read(text)
    assert [row["v"] for row in rows] == values
    assert doubt in doubts and bool(doubt) == bool(doubts)


def test_years_can_head_columns_but_a_row_of_data_cannot(read):
    assert read("k,2023,2024\na,1,2\n") == ([{"k": "a", "2023": 1, "2024": 2}], "")
    rows, doubts = read("a,5\nb,7\n")
    assert len(rows) == 2 and "--header-row 1" in doubts


def test_a_workbook_reads_like_the_csv(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [["Sales"], [], [None, *SALES[0]]]:
        book.active.append(row)
    for line, sale in enumerate(SALES, 4):
        book.active.append([None, int(sale["id"]), sale["city"], dt.date.fromisoformat(sale["day"]), sale["amount"]])
        book.active.cell(line, 2).number_format = "000"
    book.active.append([None, "Total", None, None, "=SUM(E4:E6)"])
    book.save(tmp_path / "t.xlsx")
    rows, doubts = read(None, name="t.xlsx")
    assert rows == SALES and "E7 on, have no saved result" in doubts


def test_the_profile_and_a_join_give_the_right_figures(script, tmp_path):
    (tmp_path / "2025 sales.csv").write_text(GERMAN)
    (tmp_path / "staff.csv").write_text("id,heads\n007,2\n130,3\n")
    profile = script("tables.py", "2025 sales.csv")
    assert "Table t_2025_sales: 3 rows" in profile and "sum 2214.5" in profile and "left out the totals row" in profile
    join = ["2025 sales.csv", "staff.csv", "--sql"]
    assert "\n446.9\n" in script(
        "tables.py", *join, 'select sum("amount") / sum(heads) from t_2025_sales join staff using (id)'
    )
    assert "no such column: amuont" in script("tables.py", *join, 'select sum("amuont") from staff', fails=True)


def test_text_never_becomes_a_formula(script, tmp_path):
    (tmp_path / "t.csv").write_text("=name,n,day\n=1+1,-5,2025-01-31\n@cmd,2,2025-02-01\n")
    for out in ("out.xlsx", "out.csv"):
        script("tables.py", "t.csv", "--sql", "select * from t", "--out", out)
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [("=name", "s"), ("=1+1", "s"), ("@cmd", "s")]
    assert (sheet["B2"].value, sheet["C2"].value) == (-5, dt.datetime(2025, 1, 31))
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row[:2] for row in rows] == [["'=name", "n"], ["'=1+1", "-5"], ["'@cmd", "2"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"\xd0\xcf\x11\xe0", "encrypted"), (b"PK\x03\x04cut", "damaged"), (b"%PDF-1.7", "neither CSV")],
)
def test_an_unreadable_file_is_named_with_the_cause(script, tmp_path, content, cause):
    (tmp_path / "t.xlsx").write_bytes(content)
    printed = script("tables.py", "t.xlsx", fails=True)
    assert "t.xlsx" in printed and cause in printed


def test_the_input_is_never_overwritten(script, tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    assert "overwrite" in script("tables.py", "t.csv", "--sql", "select 1", "--out", "t.csv", fails=True)
    assert (tmp_path / "t.csv").read_text() == CLEAN
