import json
from xml.etree import ElementTree

import pytest
from PIL import Image

from conftest import example

BLUE, GREY = (0x00, 0x72, 0xB2), (0xB8, 0xC2, 0xCC)
ROWS = [{"k": "2025-01", "a": 1, "b": 4}, {"k": "2025-02", "a": 3, "b": None}, {"k": "2025-06", "a": 2, "b": -5}]


@pytest.fixture
def draw(script, tmp_path):
    def run(out="c.png", fails=False, **spec):
        spec = {"type": "bar", "title": "A title", "data": ROWS, "x": "k", "y": "a", **spec}
        (tmp_path / "c.json").write_text(json.dumps(spec))
        return script("chart.py", "c.json", out, fails=fails)

    return run


def pixels(path):
    return {colour: count for count, colour in Image.open(path).convert("RGB").getcolors(1 << 24)}


def test_the_example_draws_bars_in_proportion(draw, tmp_path):
    draw(**example("chart-visualization"))
    counts = pixels(tmp_path / "c.png")
    assert counts[BLUE] / counts[GREY] == pytest.approx(84200 / 41000, rel=0.05)


@pytest.mark.parametrize(
    "spec",
    [
        {"type": "line", "y": ["a", "b"]},
        {"type": "bar", "y": ["a", "b"], "stacked": True},
        {"type": "scatter", "x": "b"},
        {"type": "histogram", "x": "b", "y": None},
        {"type": "pie", "data": "rows.json"},
    ],
)
def test_each_type_draws_its_data(draw, tmp_path, spec):
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    assert "Warning" not in draw(**spec)
    assert sum(count for (red, _, blue), count in pixels(tmp_path / "c.png").items() if blue - red > 100) > 100


def test_labels_stay_text(draw, tmp_path):
    label, title = "<b>&$x^2$", r"From $5 to $10 \frac"
    draw("c.svg", title=title, data=[{"k": label, "_a": 1, "$b$": 2}], y=["_a", "$b$"])
    texts = [node.text for node in ElementTree.parse(tmp_path / "c.svg").findall(".//{*}text")]
    assert {label, title, "_a", "$b$"} <= set(texts)


def test_a_font_is_found_for_each_character_or_the_lack_is_told(draw):
    printed = draw(title="各地区收入")
    assert "Glyph" not in printed
    assert "no installed font has \U00018b00," in draw(title="Khitan \U00018b00")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"y": "c"}, "no column 'c'"),
        ({"data": [{"k": "x", "a": "1,5"}]}, "row 1 of 'a' is '1,5'"),
        ({"type": "pie", "y": "b"}, "none negative"),
        ({"type": "line", "data": ROWS * 2}, "repeats"),
        ({"titel": "x"}, "unknown keys: ['titel']"),
    ],
)
def test_a_chart_that_would_mislead_is_refused(draw, tmp_path, spec, cause):
    assert cause in draw(fails=True, **spec)
    assert not (tmp_path / "c.png").exists()
