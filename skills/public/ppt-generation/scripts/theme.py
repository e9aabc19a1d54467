"""Restyles python-pptx's blank template. The look lives in the master and theme, so slides added later share it."""

from __future__ import annotations

import re
from typing import Any

import pptx
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml.ns import qn
from pptx.util import Inches

WIDTH, HEIGHT, MARGIN, GAP = 13.333, 7.5, 0.7, 0.5
FULL = WIDTH - 2 * MARGIN
HALF = (FULL - GAP) / 2
TOP, BODY = 1.7, 5.0
TITLE_POINTS, BODY_POINTS = 28, 22

COLOURS = {"dk1": "1F2933", "lt1": "FFFFFF", "dk2": "14283C", "lt2": "F0F4F8"}
ACCENTS = ["E69F00", "009E73", "CC79A7", "56B4E9", "D55E00"]
HEADING = (MARGIN, 0.45, FULL, 1.1)
# Left, top, width and height in inches, of each placeholder in turn.
LAYOUTS = {
    "Title Slide": [(1.0, 1.9, 11.3, 2.1), (1.0, 4.1, 11.3, 1.4)],
    "Section Header": [(1.0, 2.3, 11.3, 1.6), (1.0, 4.0, 11.3, 1.2)],
    "Title and Content": [HEADING, (MARGIN, TOP, FULL, BODY)],
    "Two Content": [HEADING, (MARGIN, TOP, HALF, BODY), (MARGIN + HALF + GAP, TOP, HALF, BODY)],
    "Title Only": [HEADING],
}
FOOTERS = {"dt": (9.9, 6.9, 1.7, 0.35), "ftr": (MARGIN, 6.9, 9.1, 0.35), "sldNum": (WIDTH - MARGIN - 1, 6.9, 1, 0.35)}


def new_deck(accent: str) -> Any:
    deck: Any = pptx.Presentation()
    deck.slide_width, deck.slide_height = Inches(WIDTH), Inches(HEIGHT)
    deck.element.find(qn("p:sldSz")).attrib.pop("type", None)
    master = deck.slide_master
    recolour(master.part.part_related_by(RELATIONSHIP_TYPE.THEME), accent)
    arrange(master, LAYOUTS["Title and Content"])
    (title,) = master.element.xpath(".//p:titleStyle/a:lvl1pPr")
    style(title, TITLE_POINTS, bold=True)
    title.find(qn("a:defRPr")).find(qn("a:solidFill"))[0].set("val", "accent1")
    for level, points in zip(master.element.xpath(".//p:bodyStyle/*"), [BODY_POINTS, 18, 16, 16, 16]):
        style(level, points)
        bullet = add(level, "a:buClr")
        add(bullet, "a:schemeClr", val="accent1")
        level.find(qn("a:spcBef")).addnext(bullet)
        level.find(qn("a:spcBef"))[0].set("val", "60000" if points == BODY_POINTS else "25000")
    for footer in master.element.xpath(".//p:sp[.//p:ph[@type='ftr']]//a:lvl1pPr"):
        style(footer, 12)
    for tint in master.element.xpath(".//p:sp//a:tint"):
        tint.set("val", "90000")

    for layout in list(deck.slide_layouts):
        if layout.name not in LAYOUTS:
            deck.slide_layouts.remove(layout)
            continue
        arrange(layout, LAYOUTS[layout.name])
        for inherited in layout.element.xpath(".//a:lstStyle/*"):
            inherited.getparent().remove(inherited)
        if layout.name in ("Title Slide", "Section Header"):
            make_cover(layout)
    return deck


def recolour(theme: Any, accent: str) -> None:
    xml = theme.blob.decode()
    accents = {f"accent{at}": colour for at, colour in enumerate([accent, *ACCENTS], 1)}
    for name, colour in {**COLOURS, **accents}.items():
        xml = re.sub(f"<a:{name}>.*?</a:{name}>", f'<a:{name}><a:srgbClr val="{colour}"/></a:{name}>', xml, flags=re.S)
    theme._blob = xml.encode()  # python-pptx has no other way to change a theme


def arrange(layout: Any, boxes: list[tuple[float, float, float, float]]) -> None:
    content = iter(boxes)
    for shape in layout.placeholders:
        box = FOOTERS.get(shape.element.ph.get("type")) or next(content)
        shape.left, shape.top, shape.width, shape.height = map(Inches, box)


def style(level: Any, points: int, bold: bool = False) -> None:
    level.set("algn", "l")
    level.find(qn("a:defRPr")).attrib.update({"sz": str(points * 100), "b": str(int(bold))})


def add(parent: Any, tag: str, **attributes: str) -> Any:
    parent.append(parent.makeelement(qn(tag), attributes))
    return parent[-1]


def make_cover(layout: Any) -> None:
    """Light text on the dark or the accent colour."""
    is_first = layout.name == "Title Slide"
    layout.background.fill.solid()
    add(layout.element.xpath(".//p:bg//a:solidFill")[0], "a:schemeClr", val="tx2" if is_first else "accent1")
    for shape, points, anchor in zip(layout.placeholders, (44 if is_first else 36, 22), "bt"):
        shape.element.xpath(".//a:bodyPr")[0].set("anchor", anchor)
        level = add(shape.element.xpath(".//a:lstStyle")[0], "a:lvl1pPr", marL="0", indent="0")
        add(level, "a:buNone")
        add(add(add(level, "a:defRPr", sz=str(points * 100)), "a:solidFill"), "a:schemeClr", val="bg1")
