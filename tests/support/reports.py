"""Reading a report: its facts, and its page in a browser."""

import json
import re
from pathlib import Path

import numpy as np
from PIL import Image

PHONE, LAPTOP, WIDE = (390, 844), (1366, 650), (1600, 1000)
MARKUP = "</script><script>window.ran=1</script><!--"


def facts_in(path="r.html"):
    return json.loads(re.search(r'id="facts">(.*?)</script>', Path(path).read_text("utf-8"))[1])


def write_noise(path, width, height, seed=0):
    """A picture that JPEG can hardly shrink."""
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    Image.fromarray(pixels).save(path)


def in_sight(locator):
    """Whether its middle is in the window, and is neither covered nor scrolled out of its box."""
    return locator.evaluate(
        """element => {
          const { left, top, width, height } = element.getBoundingClientRect();
          const point = [left + Math.min(width / 2, 40), top + height / 2];
          return element.contains(document.elementFromPoint(...point));
        }"""
    )


def rectangles(locator):
    return locator.evaluate_all("all => all.map((each) => each.getBoundingClientRect().toJSON())")


def overlapping(boxes):
    def meet(a, b, start, end):
        return min(a[end], b[end]) - max(a[start], b[start]) > 0.5

    pairs = ((a, b) for i, a in enumerate(boxes) for b in boxes[:i])
    return [(a, b) for a, b in pairs if meet(a, b, "left", "right") and meet(a, b, "top", "bottom")]


def rows_of(locator):
    """The text of each cell of a table's body."""
    return locator.locator("tbody tr").evaluate_all(
        "rows => rows.map((row) => [...row.cells].map((cell) => cell.innerText.trim()))"
    )


def tiles_of(page):
    """By name: the figure, and the remark under it."""
    texts = page.locator(".tiles > div").evaluate_all(
        "tiles => tiles.map((tile) => [...tile.children].map((part) => part.innerText))"
    )
    return {name: rest for name, *rest in texts}


def focused(page):
    return page.evaluate("document.activeElement.dataset.address ?? document.activeElement.id")


def overflowing(page):
    """The sections in which something is larger than its box, which a printer would cut off."""
    return page.locator("section, .port").evaluate_all(
        """all => all.filter((each) =>
          each.scrollHeight > each.clientHeight + 1 || each.scrollWidth > each.clientWidth + 1)
          .map((each) => each.closest("section").id)"""
    )
