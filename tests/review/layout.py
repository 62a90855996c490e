"""Checks of a page's layout, in the browser."""

from itertools import combinations

import pytest

each_width = pytest.mark.parametrize("width", [390, 1280])


def open_at(page, address, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address)


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def boxes(page, selector):
    return page.eval_on_selector_all(
        selector, "found => found.map(each => each.getBoundingClientRect().toJSON())"
    )


def overlapping(rectangles):
    return [
        (a, b)
        for a, b in combinations(rectangles, 2)
        if min(a["right"], b["right"]) - max(a["left"], b["left"]) > 1
        and min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) > 1
    ]
