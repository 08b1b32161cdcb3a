"""Sparse scanning, the clean view and MRI."""

import numpy as np
from playwright.sync_api import expect

from dwellwise import npy
from services.numerics.design.fourier import to_kspace
from tests.dashboard.screen import HOSTILE, button, choose, colourful, picture

MARK = "Reconstruction, not measured"


def fill(page, fields):
    for label, value in fields.items():
        page.get_by_label(label).fill(str(value))


def state(page):
    return page.get_by_role("status", name="State")


def disc(side=32):
    rows, columns = np.mgrid[:side, :side] - side / 2
    return (np.hypot(rows, 1.3 * columns) < side / 3) * (1 + rows / side)


def test_a_sparse_session_needs_no_scorer_and_its_clean_view_is_marked(signed_in, client):
    page = signed_in

    def only_sparse(route):  # the form opens on `targeted`, whose forecast is slow
        if route.request.post_data_json["policy"] == "sparse":
            route.continue_()
        else:
            route.fulfill(content_type="application/json", body="null")

    page.route("**/v1/forecasts", only_sparse)
    page.get_by_role("link", name="New session").click()
    fill(page, {"Width, px": 128, "Height, px": 96, "Slices": 2})
    page.get_by_label("Policy").select_option("sparse")
    expect(page.get_by_label("Scorer")).to_be_hidden()
    page.get_by_label("Pixels scanned").fill("30")
    expect(page.get_by_text("by leaving pixels out")).to_be_visible()
    button(page, "Start").click()
    expect(state(page)).to_have_text("finished")
    assert client.session(page.url.split("/")[-1]).info().settings["scanned_share"] == 0.3
    measured = picture(page)
    expect(page.get_by_text(MARK)).to_be_hidden()

    def under_way(route):  # the job itself may end between two looks
        info = route.fetch().json()
        if "job" in info and is_held:
            info |= {"slices": [], "job": info["job"] | {"state": "running", "progress": 0.4}}
        route.fulfill(json=info)

    is_held = True
    page.route("**/clean", under_way)
    button(page, "Reconstruct this slice").click()
    expect(page.get_by_text("Reconstructing: 40%")).to_be_visible()
    is_held = False
    expect(page.get_by_text(MARK)).to_be_visible()
    assert picture(page).mean() > 1.5 * measured.mean()  # the holes are filled
    choose(page, "Std. dev.")
    assert colourful(picture(page)) > 0.5
    expect(page.get_by_text(MARK)).to_be_visible()
    button(page, "Previous slice").click()
    expect(page.get_by_text("this slice has no clean view yet")).to_be_visible()
    assert colourful(picture(page)) < 0.05
    expect(page.get_by_text(MARK)).to_be_hidden()


def test_a_kspace_session_is_watched_and_steered_from_a_phone(signed_in, http):
    page = signed_in
    page.set_viewport_size({"width": 360, "height": 740})
    page.get_by_role("link", name="MRI").click()
    page.get_by_role("link", name="New k-space session").click()
    page.get_by_label("Scanner").select_option("external")
    fill(page, {"Session name": HOSTILE, "in a full scan": 32, "in a line": 32, "to take": 16})
    button(page, "Start").click()
    expect(page.get_by_text("Waiting for the scanner")).to_be_visible()
    route, kspace = f"/v1/kspace/{page.url.split('/')[-1]}", to_kspace(disc())
    for _ in range(3):
        question = http.get(route).json()["question"]
        answer = npy.dumps(kspace[question["lines"]])
        info = http.put(f"{route}/questions/{question['id']}/answer", content=answer).json()
        lines = page.get_by_role("img", name=f"{len(info['measured'])} of 32 lines")
        expect(lines).to_be_visible()
    expect(page.get_by_text(f"come next: {info['question']['lines'][0]}.")).to_be_visible()
    expect(page.get_by_role("img", name="Gain of each line").locator("canvas")).to_be_visible()
    uncertainty = page.get_by_role("region", name="Uncertainty")
    assert colourful(picture(page, uncertainty)) > 0.5
    expect(uncertainty.get_by_text(MARK)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    for command, outcome in (("Pause", "paused"), ("Resume", "running")):
        button(page, command).click()
        expect(state(page)).to_have_text(outcome)
        assert http.get(route).json()["state"] == outcome
    button(page, "Cancel session").click()
    button(page.get_by_role("dialog"), "Cancel session").click()
    expect(state(page)).to_have_text("cancelled")
    with page.expect_download() as event:
        button(page, "Mask as .npy").click()
    assert np.flatnonzero(np.load(event.value.path())).tolist() == sorted(info["measured"])


def test_uploaded_files_give_a_mask_and_a_simulated_scan(signed_in, http, tmp_path):
    page = signed_in
    np.save(tmp_path / "disc.npy", disc())
    to_kspace(disc()).astype(np.complex64).tofile(tmp_path / "raw.cfl")
    (tmp_path / "raw.hdr").write_text("# Dimensions\n32 32 1 1\n")
    page.get_by_role("link", name="MRI").click()
    files = page.locator("input[type=file]")
    files.set_input_files([tmp_path / "raw.cfl"])
    button(page, "Upload").click()
    expect(page.get_by_role("alert")).to_have_text("Choose both raw.cfl and raw.hdr.")
    files.set_input_files([tmp_path / name for name in ("raw.hdr", "disc.npy", "raw.cfl")])
    button(page, "Upload").click()
    expect(page.get_by_text("On the 2 ticked series")).to_be_visible()
    page.get_by_label("Lines to take").fill("11")
    button(page, "Design").click()
    saved = {}
    page.on("download", lambda file: saved.update({file.suggested_filename[-3:]: file}))
    card = page.get_by_role("article").filter(has_text="On raw.cfl, disc.npy")
    for name, last in (("Mask as .npy", "npy"), ("Mask as .cfl and .hdr", "hdr")):
        with page.expect_download(lambda file, last=last: file.suggested_filename.endswith(last)):
            button(card, name).click()
    mask = np.load(saved["npy"].path())
    assert (mask.shape, mask.sum()) == ((32,), 11)
    assert np.array_equal(np.fromfile(saved["cfl"].path(), np.complex64), mask)
    assert saved["hdr"].path().read_text().splitlines()[1].split()[:2] == ["1", "32"]

    page.get_by_role("link", name="New k-space session").click()
    page.get_by_label("Scanner").select_option(
        label="Simulator, on raw.cfl (1 slice of 32 lines × 32)"
    )
    page.get_by_label("Session name").fill("on the disc")
    button(page, "Start").click()
    expect(page.get_by_role("group", name="PSNR")).to_contain_text("dB")
    expect(page.get_by_role("group", name="Lines")).to_contain_text("8 of 8")
    page.get_by_role("link", name="Sessions").click()
    expect(page.get_by_role("row", name="on the disc")).to_contain_text("MRI k-space")


def test_a_localisation_is_listed_and_followed(signed_in, http):
    page, channel = signed_in, {"kind": "binary", "false_positive": 0.1, "false_negative": 0.1}
    body = {"name": "a leak", "positions": 20, "types": [{"cost": 2, "channel": channel}]}
    found = http.post("/v1/localisations", json=body).json()
    page.get_by_label("Filter").fill("a leak")
    expect(page.get_by_text("over 1 session", exact=True)).to_be_visible()
    with page.expect_download() as event:
        button(page, "Download CSV").click()
    assert '"scalar"' in event.value.path().read_text("utf-8-sig").splitlines()[1]
    page.get_by_role("link", name="a leak").click()
    answered = page.get_by_role("group", name="Answered")
    expect(answered).to_contain_text("0 questions")
    http.put(f"/v1/localisations/{found['id']}/questions/1/answer", json={"y": 1})
    expect(answered).to_contain_text("1 questionat a cost of 2")
    button(page, "Pause").click()
    expect(state(page)).to_have_text("paused")
