"""The dashboard off its main path."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from dwellwise import Client
from harness.servers import KEY, external
from tests.dashboard.screen import HOSTILE, button, choose, colourful, menu, picture, settled

FRAMES_ASKED_IN_60 = """async () => {
    const ask = window.requestAnimationFrame;
    let asked = 0;
    window.requestAnimationFrame = (callback) => (asked++, ask(callback));
    for (let frame = 0; frame < 60; frame++) await new Promise((done) => ask(done));
    window.requestAnimationFrame = ask;
    return asked;
}"""


def test_a_link_signs_in_and_no_secret_reaches_an_address(server_process, page):
    with Client(server_process.url, KEY) as client:
        link = server_process.url + client.sign_in_link()
    assert KEY not in link
    addresses = []
    page.on("request", lambda request: addresses.append(request.url.partition("#")[0]))
    page.goto(link)
    expect(page.get_by_text("No sessions yet")).to_be_visible()
    token = page.evaluate("localStorage['dwellwise-token']")
    for secret in (token, link.split("=")[-1]):
        assert secret not in " ".join([page.url, *addresses])
    assert page.context.cookies() == []


def test_a_stale_link_leads_to_the_key(page, url, complaints):
    page.goto(f"{url}/#sign-in=stale")
    expect(page.get_by_text("That link has expired")).to_be_visible()
    assert "401" in complaints.pop()
    page.get_by_label("Key").fill(KEY)
    page.keyboard.press("Enter")
    menu(page, "Sign out")
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_view_catches_up_after_the_server_restarts(server_process, page, complaints):
    with Client(server_process.url, KEY) as client:
        page.goto(server_process.url + client.sign_in_link())
        expect(page.get_by_text("No sessions yet")).to_be_visible()
        session = client.create_session(policy="uniform", instrument=external(), slices=2)
        session.pause()
        page.goto(f"{server_process.url}/#/sessions/{session.id}")
        page.get_by_role("tab", name="Log").click()
        expect(page.get_by_role("cell", name="Paused on request")).to_have_count(1)
    server_process.kill()
    expect(page.get_by_text("The server is not answering")).to_be_visible()
    server_process.start()
    with Client(server_process.url, KEY) as client:
        client.session(session.id).cancel()
    expect(page.get_by_role("status", name="State")).to_have_text("cancelled")
    expect(page.get_by_role("row")).to_have_count(3)  # the heading, and each event once
    expect(page.get_by_text("The server is not answering")).to_be_hidden()
    complaints[:] = [each for each in complaints if "net::ERR_" not in each]


def test_an_answer_is_pushed_to_a_phone_which_can_pause(signed_in, client, url):
    page = signed_in
    page.set_viewport_size({"width": 360, "height": 740})
    instrument = external(detector_range=(0, 255))
    session = client.create_session(name=HOSTILE, policy="uniform", instrument=instrument, slices=2)
    page.goto(f"{url}/#/sessions/{session.id}")
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    expect(page.get_by_text("Waiting for the instrument")).to_be_visible()
    blank = picture(page)

    (question,) = session.questions().questions
    pixels = np.full(question.shape, 255)
    pixels[::10] = np.arange(question.shape[1])
    session.answer(question, pixels)
    expect(page.get_by_role("alert")).to_contain_text("saturated")
    expect(page.get_by_text("1 of 2")).to_be_visible()
    while picture(page).mean() < blank.mean() + 50:
        page.wait_for_timeout(100)
    assert page.evaluate(FRAMES_ASKED_IN_60) < 40  # a still picture lets the browser rest
    page.evaluate("scrollTo(0, 0)")
    expect(button(page, "Pause")).to_be_in_viewport(ratio=1)
    button(page, "Pause").click()
    expect(button(page, "Resume")).to_be_visible()
    assert session.info().state == "paused"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    session.cancel()


def test_the_list_filters_sorts_pages_and_keeps_names_as_text(signed_in, client):
    page, names = signed_in, [f"=1+1 listed {n:02}" for n in range(20)] + [f"listed {HOSTILE}"]
    for name in names:
        client.create_session(name=name, policy="uniform", instrument=external()).cancel()
    page.get_by_label("Filter").fill("listed")
    expect(page.get_by_text("over 21 sessions")).to_be_visible()
    button(page, "Name").press("Enter")
    links = page.get_by_role("table").get_by_role("link")
    expect(links).to_have_text(names[:20])
    button(page, "2").click()
    expect(links).to_have_text(names[20:])
    with page.expect_download() as event:
        button(page, "Download CSV").click()
    rows = event.value.path().read_text("utf-8-sig").splitlines()
    assert len(rows) == 22
    assert rows[-1].startswith('"\'=1+1 listed 00",')
    page.get_by_label("State").select_option("failed")
    expect(page.get_by_text("No session matches")).to_be_visible()


@pytest.mark.parametrize("faithful", [False, True])
def test_an_interval_session_shows_the_papers_figures(signed_in, client, url, faithful):
    instrument = {"driver": "simulated", "width": 360, "height": 90, "command_overhead_ms": 0}
    options = {"policy": "interval", "faithful": faithful, "questions_per_strip": 6}
    session = client.create_session(instrument=instrument, slices=1, **options)
    session.wait()
    signed_in.goto(f"{url}/#/sessions/{session.id}")
    for name in ("each start and end", "Entropy after", "Gain of each"):
        figure = signed_in.get_by_role("img", name=name)
        expect(figure.locator("xpath=descendant-or-self::canvas")).to_be_visible()
    signed_in.get_by_label("Strip").fill("1")
    expect(signed_in.get_by_text("in rows 30–59. No target")).to_be_visible()


def test_uploaded_slices_are_ordered_and_painted_by_keyboard(signed_in, http, tmp_path, complaints):
    page, rng = signed_in, np.random.default_rng(0)
    for name, rows in (("s10.png", 100), ("s2.png", 100), ("s11.png", 70)):
        Image.fromarray(rng.integers(0, 256, (rows, 120), np.uint8)).save(tmp_path / name)
    before = len(http.get("/v1/specimens").json())
    page.get_by_role("link", name="New sample").click()
    files = page.locator("input[type=file]")
    files.set_input_files([tmp_path / "s10.png", tmp_path / "s11.png"])
    button(page, "Upload").click()
    expect(page.get_by_role("alert")).to_contain_text("s11.png")
    assert "422" in complaints.pop()
    assert len(http.get("/v1/specimens").json()) == before

    files.set_input_files([tmp_path / "s10.png", tmp_path / "s2.png"])
    button(page, "Upload").click()
    settled(page)
    expect(button(page, "Undo")).to_be_disabled()
    sample = f"/v1/specimens/{page.url.split('/')[-1]}"
    assert [each["source"] for each in http.get(f"{sample}/slices").json()] == ["s2.png", "s10.png"]
    page.get_by_role("application").focus()
    page.keyboard.press("b")
    page.keyboard.press("Enter")
    expect(button(page, "Undo")).to_be_enabled()
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert http.get(f"{sample}/paint/0").content[50 * 120 + 60] == 2


def test_doubt_is_drawn_and_a_flawed_slice_is_marked(signed_in, client, url):
    page, flake = signed_in, {"kind": "debris", "at": 1, "is_stuck": True}
    sem = {"driver": "simulated", "height": 384, "width": 384, "hazards": [flake]}
    session = client.create_session(instrument=sem, slices=2, on_debris="warn")
    session.wait()
    page.goto(f"{url}/#/sessions/{session.id}")
    expect(page.get_by_text("Debris on the face")).to_be_visible()
    expect(page.get_by_text("by the scorer itself")).to_be_visible()
    assert colourful(picture(page)) < 0.01
    choose(page, "Doubt")
    expect(page.get_by_text("Covered or saturated")).to_be_visible()
    assert 0.03 < colourful(picture(page)) < 0.3
