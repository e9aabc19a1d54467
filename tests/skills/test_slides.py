import io
import json

import openpyxl
import pptx
import pytest
from PIL import Image

from conftest import example


@pytest.fixture
def build(script, tmp_path):
    def run(*slides, fails=False):
        (tmp_path / "d.json").write_text(json.dumps({"slides": slides}))
        printed = script("slides.py", "d.json", "d.pptx", fails=fails)
        return printed, None if fails else pptx.Presentation(tmp_path / "d.pptx")

    return run


def chart(**changes):
    return {"title": "T", "chart": {"type": "bar", "categories": ["a", "b"], "series": {"s": [1, 2]}, **changes}}


def test_the_example_is_made_of_placeholders_a_table_and_a_native_chart(build):
    outline = example("ppt-generation")["slides"]
    printed, deck = build(*outline)
    assert "WARNING" not in printed
    assert [slide.shapes.title.text for slide in deck.slides] == [slide["title"] for slide in outline]
    for shape in (shape for slide in deck.slides for shape in slide.shapes):
        assert shape.is_placeholder and (not shape.has_text_frame or shape.text)
        assert shape.left + shape.width <= deck.slide_width and shape.top + shape.height <= deck.slide_height
    _, points, figures, table = deck.slides
    assert [paragraph.level for paragraph in points.shapes[1].text_frame.paragraphs] == [0, 1, 0]
    assert [series.values for series in figures.shapes[1].chart.series] == [(3.1, 3.3), (3.6, 4.2)]
    assert figures.notes_slide.notes_text_frame.text == "Prices did not change."
    assert table.shapes[1].table.cell(1, 1).text == "31%"


@pytest.mark.parametrize("kind", ["bar", "barh", "stacked", "line", "pie"])
def test_labels_stay_text_in_a_chart_and_its_sheet(build, kind):
    labels = ["=1+1", "{=A1}", "<b>R&D 预算"]
    _, deck = build(chart(type=kind, categories=labels, series={"=A1": [1, None, 3]}, format='"$"0'))
    made = deck.slides[0].shapes[1].chart
    assert list(made.plots[0].categories) == labels
    sheet = openpyxl.load_workbook(io.BytesIO(made.part.chart_workbook.xlsx_part.blob)).active
    cells = [*sheet["A"][1:], sheet["B1"]]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in [*labels, "=A1"]]


def test_an_image_keeps_its_proportions(build, tmp_path):
    Image.new("RGB", (100, 400)).save(tmp_path / "tall.png")
    _, deck = build({"title": "T", "image": "tall.png"})
    picture = deck.slides[0].shapes[1]
    assert picture.height / picture.width == pytest.approx(4) and picture.top + picture.height < deck.slide_height


def test_overflow_is_warned_of(build):
    printed, _ = build({"title": "T", "bullets": ["word " * 30] * 9}, {"title": "长" * 90, "table": [["a"]] * 30})
    assert [line.split(";")[0] for line in printed.splitlines()[:-1]] == [
        "WARNING: slide 1: too much text in the bullets",
        "WARNING: slide 2: too much text in the title",
        "WARNING: slide 2: too much text in the table",
    ]


@pytest.mark.parametrize(
    ("slide", "cause"),
    [
        ({"title": "T", "bulets": ["a"]}, "bulets"),
        ({"title": "T", "table": [["a", "b"], ["c"]]}, "row 2"),
        ({"title": "T", "image": "absent.png"}, "absent.png"),
        (chart(series={"s": [1, "2"]}), "2 JSON numbers"),
    ],
)
def test_a_mistake_names_its_slide(build, tmp_path, slide, cause):
    printed, _ = build({"title": "Cover"}, slide, fails=True)
    assert "slide 2" in printed and cause in printed and not (tmp_path / "d.pptx").exists()
