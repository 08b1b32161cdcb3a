"""From a new sample to a finished stack, as a user would do it."""

import re
import zipfile

import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect
from scipy import ndimage

from services.core.geometry import Rect
from services.simulators.tissue import SyntheticTissue
from tests.dashboard.conftest import PATIENCE_MS
from tests.dashboard.screen import button, choose, colourful, drag, picture, settled

FRAME = Rect(0, 384, 0, 512)
TARGETS = [SyntheticTissue(0).targets(n, FRAME) for n in range(3)]


@pytest.mark.timeout(900)  # three trainings, on a machine that may be loaded
def test_the_whole_path(signed_in, http, client, tmp_path, request):
    page = signed_in
    sample = take_reference_slices(page)
    label(page, http, sample, tmp_path)
    train_and_correct(page)
    session = client.session(forecast_and_start(page))
    request.addfinalizer(lambda: http.post(f"/v1/sessions/{session.id}/cancel"))
    watch_and_pause(page, http, session)
    mark_a_region(page)
    review_and_switch(page, http, session)
    cancel(page, http, session)
    step_through(page)
    download(page, session, tmp_path)


def describe_instrument(page):
    page.get_by_label("Instrument", exact=True).select_option(
        label="Simulator, on synthetic tissue"
    )
    page.get_by_label("Width, px").fill(str(FRAME.b))
    page.get_by_label("Height, px").fill(str(FRAME.bottom))
    page.get_by_label("Pixel, nm").fill("5")


def take_reference_slices(page):
    page.get_by_role("link", name="New sample").click()
    page.get_by_label("Sample name").fill("cortex")
    describe_instrument(page)
    button(page, "Take slices").click()
    button(page, "Label these slices").click()
    page.wait_for_url(re.compile("/samples/"))
    settled(page)
    return page.url.split("/")[-1]


def label(page, http, sample, folder):
    def stored(slice):
        expect(page.get_by_text("Saved", exact=True)).to_be_visible()
        data = http.get(f"/v1/specimens/{sample}/paint/{slice}").content
        return np.frombuffer(data, np.uint8).reshape(FRAME.shape)

    expect(button(page, "Undo")).to_be_disabled()
    drag(page, (100, 50), (200, 50))
    stroke = stored(0)
    assert (stroke[42:58, 100:200] == 1).all()
    assert not stroke[62:].any()
    choose(page, "Background")
    drag(page, (150, 20), (150, 300))
    assert (stored(0)[20:300, 150] == 2).all()
    page.keyboard.press("Control+z")
    np.testing.assert_array_equal(stored(0), stroke)

    tifffile.imwrite(
        folder / "masks.tif", np.uint8(TARGETS) * 255, imagej=True, metadata={"axes": "ZYX"}
    )
    with page.expect_file_chooser() as chooser:
        button(page, "Upload masks").click()
    chooser.value.set_files(folder / "masks.tif")
    expect(page.get_by_text("The masks labelled 3 slices")).to_be_visible()
    expect(button(page, "Undo")).to_be_disabled()
    np.testing.assert_array_equal(stored(2) == 1, TARGETS[2])


def train(page, name, kind):
    page.get_by_label("Kind of training").select_option(kind)
    button(page, name).click()
    if kind != "svm":  # which may be done before the page first looks
        expect(page.get_by_role("progressbar", name="Training")).to_be_visible()
    expect(page.get_by_text(re.compile(r"^Trained"))).to_be_visible(timeout=400_000)


def train_and_correct(page):
    train(page, "Train", "svm")
    page.get_by_label("Show the labels").uncheck()
    assert colourful(picture(page)) > 0.01
    page.get_by_label("Show the prediction").uncheck()
    assert colourful(picture(page)) < 0.001
    page.get_by_label("Show the labels").check()
    distance = ndimage.distance_transform_edt(~TARGETS[0])[40:-40, 40:-60]
    row, column = np.add(np.unravel_index(distance.argmax(), distance.shape), 40)
    choose(page, "Erase")
    drag(page, (column, row), (column + 2, row))
    expect(button(page, "Undo")).to_be_enabled()
    train(page, "Train again", "quick")


def forecast_and_start(page):
    page.get_by_role("link", name="Forecast and start").click()
    describe_instrument(page)
    page.get_by_label("Slices").fill("2000")
    uniform_h = 2000 * (FRAME.pixels * 600 * 50e-9 + 0.05) / 3600
    expect(page.get_by_label("Instrument time")).to_contain_text(f"uniform: {uniform_h:.3g} h")
    expect(page.get_by_label("Expected misses")).to_contain_text("%")
    # A scorer trained this briefly may write nothing off, which would leave the audit no tiles.
    page.get_by_role("combobox", name="Scorer").select_option("builtin:synthetic")
    button(page, "Start").click()
    page.wait_for_url(re.compile("/sessions/"))
    return page.url.split("/")[-1]


def wait_until(page, condition):
    for _ in range(PATIENCE_MS // 200):
        if condition():
            return
        page.wait_for_timeout(200)
    pytest.fail("the session never got that far")


def watch_and_pause(page, http, session):
    wait_until(page, lambda: http.get(f"/v1/sessions/{session.id}/audit").json()["tiles"])
    wait_until(page, lambda: session.info().slices_done >= 2)
    button(page, "Pause").click()
    expect(page.get_by_role("status", name="State")).to_have_text("paused")
    assert session.info().state == "paused"
    for figure in ("Time left", "Time saved"):
        expect(page.get_by_label(figure)).to_contain_text(re.compile(r"\d (s|min|h)"))
    page.get_by_label("Slice number").fill("0")
    assert 0.002 < colourful(picture(page)) < 0.3  # the questions' outlines
    for overlay in ("Posterior", "Dose"):
        choose(page, overlay)
        assert colourful(picture(page)) > 0.3
    choose(page, "Image")


def mark_a_region(page):
    button(page, "Mark a region").click()
    drag(page, (40, 60), (140, 120))
    button(page, "Add region").click()
    expect(button(page, "Remove region 1")).to_be_visible()


def review_and_switch(page, http, session):
    page.get_by_role("tab", name="Audit").click()
    miss = button(page.get_by_role("article").first, "Miss")
    miss.click()
    expect(miss).to_have_attribute("aria-pressed", "true")
    train(page, "Train again", "quick")
    expect(page.get_by_text("Trained, with 1 marked tile")).to_be_visible()
    button(page, "Use it from the next slice").click()
    expect(page.get_by_text("in use from slice")).to_be_visible()
    page.get_by_role("tab", name="Log").click()
    newest = http.get("/v1/scorers/cortex").json()["id"]
    expect(page.get_by_text(f"({newest})")).to_be_visible()


def cancel(page, http, session):
    changed = http.get(f"/v1/sessions/{session.id}/changes").json()[-1]["slice"]
    button(page, "Resume").click()
    wait_until(page, lambda: session.info().slices_done > changed)
    button(page, "Cancel session").click()
    button(page.get_by_role("dialog"), "Cancel session").click()
    expect(page.get_by_role("status", name="State")).to_have_text("cancelled")
    assert (session.scans(changed)[61:119, 41:139] == 600).all()


def step_through(page):
    page.get_by_role("tab", name="Stack").click()
    page.get_by_label("Outline the questions").check()
    page.get_by_label("Outline the questions").uncheck()  # so that a replay does not bring them
    page.get_by_label("Slice number").fill("1")
    second = picture(page)
    button(page, "Previous slice").click()
    first = picture(page)
    assert np.abs(first - second).mean() > 1

    page.get_by_label("Question number").fill("1")
    assert np.abs(picture(page) - first).mean() > 1  # the survey alone
    button(page, "Play this slice").click()
    expect(page.get_by_label("Question number")).not_to_have_value("1")
    expect(button(page, "Play this slice")).to_be_visible()
    np.testing.assert_allclose(picture(page), first, atol=1)

    for _ in range(15):
        page.get_by_role("slider", name="White level").press("ArrowRight")
    assert picture(page).mean() < first.mean() - 5
    expect(page.get_by_role("img", name="Scale bar")).to_have_text("200 nm")
    for _ in range(3):
        button(page, "Zoom in").press("Enter")
    expect(page.get_by_role("img", name="Scale bar")).to_have_text("50 nm")


def download(page, session, folder):
    def fetched(name):
        with page.expect_download() as event:
            button(page, name).click()
        event.value.save_as(path := folder / event.value.suggested_filename)
        return path

    page.get_by_role("tab", name="Export").click()
    np.testing.assert_array_equal(
        tifffile.imread(fetched("OME-TIFF, for Fiji"))[1], session.image(1)
    )
    with zipfile.ZipFile(fetched("OME-Zarr, zipped, for napari")) as archive:
        assert f"{session.id}.ome.zarr/zarr.json" in archive.namelist()
    rows = fetched("Dose and time by slice, as CSV").read_text("utf-8-sig").splitlines()
    assert len(rows) == 1 + session.info().slices_done
    assert float(rows[1].split(",")[2]) == session.scans(0).mean()

    report = fetched("One-page report").read_text("utf-8")
    page = page.context.new_page()
    page.set_content(report)
    expect(page.get_by_text("the built-in scorer")).to_be_visible()
    expect(page.get_by_role("listitem").filter(has_text="the scorer is")).to_be_visible()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 1
