"""What a user does, and sees, in the viewer."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=document.title='ran'>"
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def menu(page, item):
    button(page, "More").click()
    page.get_by_role("menuitem", name=item).click()


def choose(page, label):
    """One segment of a segmented control."""
    page.get_by_role("radiogroup").get_by_text(label, exact=True).click()


def settled(within):
    expect(within.locator(".viewer")).to_have_attribute("aria-busy", "false")


def picture(page, within=None):
    """The viewer's pixels, once it has loaded what it should show."""
    page.evaluate(TWO_FRAMES)
    settled(within or page)
    page.evaluate(TWO_FRAMES)
    png = (within or page).locator(".viewer").screenshot()
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), float)


def colourful(pixels):
    """The share that is not grey."""
    return (np.ptp(pixels, axis=2) > 40).mean()


def drag(page, *points):
    """Through points given as (column, row) of the image."""
    to_screen = """(svg, points) => points.map(([x, y]) => {
        const point = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
        return [point.x, point.y];
    })"""
    page.locator(".viewer").scroll_into_view_if_needed()
    first, *rest = page.locator(".viewer > svg").evaluate(
        to_screen, [[float(x), float(y)] for x, y in points]
    )
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)
    page.mouse.up()
