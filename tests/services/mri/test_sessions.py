"""K-space sessions and design jobs, through a real server."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from dwellwise import Client, DwellwiseError, npy
from dwellwise.kspace import KspaceSession, delete_series, design, list_series, upload_series
from harness.servers import KEY, ROOT, eventually
from services.numerics.design.fourier import to_image, to_kspace
from services.numerics.design.reconstruction import psnr
from services.numerics.design.scales import Prior
from services.numerics.design.sequence import Designer, design_lines
from services.simulators.scanner import full_scan, phantom
from tests.support.mri import save_cfl

TRUTH = phantom(47, 38)
KSPACE = to_kspace(TRUTH)
EXTERNAL = {"driver": "external", "height": 47, "width": 38}


def external(client, **settings):
    return KspaceSession.create(client, **{"lines": 16, "instrument": EXTERNAL} | settings)


def test_a_session_measures_its_budget_and_keeps_what_it_was_told(client, http):
    session = external(client, lines=24)
    info = session.answer_all(lambda lines: KSPACE[lines])
    assert (info.state, info.question) == ("finished", None)
    assert info.measured == design_lines(Designer(Prior()), [KSPACE], 24)
    mask = session.mask()
    assert sorted(info.measured) == np.flatnonzero(mask).tolist()
    for question in session.history():
        assert np.array_equal(session.stored_answer(question.id), KSPACE[question.lines])
        assert np.isfinite(question.bound)
    assert np.array_equal(np.isnan(session.gains()), mask)
    zero_filled = to_image(session.layer("kspace"))
    assert np.allclose(zero_filled, to_image(KSPACE * mask[:, None]), atol=1e-5)
    assert psnr(session.layer("image"), TRUTH) > psnr(zero_filled, TRUTH) + 5
    error, deviation = np.abs(session.layer("mean") - TRUTH), session.layer("deviation")
    assert np.corrcoef(error.ravel(), deviation.ravel())[0, 1] > 0.3
    for layer in ("image", "mean", "deviation", "kspace"):
        picture = http.get(f"/v1/kspace/{session.id}/layers/{layer}.png").content
        assert Image.open(io.BytesIO(picture)).size == (38, 47)
    (kept,) = http.get(f"/v1/sessions/{session.id}/posteriors").json()
    arrays = npy.loads(http.get(f"/v1/sessions/{session.id}/posteriors/{kept['id']}").content)
    assert np.array_equal(arrays["mean"] * arrays["unit"], session.layer("mean"))
    assert session.id in [each["id"] for each in http.get("/v1/kspace").json()]
    session.session.delete()
    assert http.get(f"/v1/kspace/{session.id}").status_code == 404


@pytest.mark.parametrize("factor", [1e-25, 3e11 * np.exp(2.2j)])
def test_any_units_and_any_global_phase_serve(client, factor):
    plain, scaled = external(client, lines=24), external(client, lines=24)
    plain.answer_all(lambda lines: KSPACE[lines])
    scaled.answer_all(lambda lines: (factor * KSPACE[lines]).astype(np.complex64))
    image = scaled.layer() / factor
    assert psnr(image, TRUTH) == pytest.approx(psnr(plain.layer(), TRUTH), abs=2)
    assert abs(np.angle(np.vdot(TRUTH, image))) < 0.01


def test_a_batch_holds_new_lines_and_the_last_fits_the_budget(client):
    session = external(client, lines=13, batch=4)
    measured = session.answer_all(lambda lines: KSPACE[lines]).measured
    assert [len(question.lines) for question in session.history()] == [3, 4, 4, 2]
    assert len(set(measured)) == 13


def test_an_answer_may_be_repeated_but_not_changed_even_in_a_race(client):
    session = external(client, lines=4)
    first = session.info().question
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda _: session.answer(first, KSPACE[first.lines]), range(3)))
    assert {reply.question.id for reply in replies} == {2}
    done = session.answer_all(lambda lines: KSPACE[lines])
    assert session.answer(first, KSPACE[first.lines]) == done
    with pytest.raises(DwellwiseError, match="other values") as refusal:
        session.answer(first, 2 * KSPACE[first.lines])
    assert refusal.value.status == 409


def test_an_issued_question_is_answered_after_a_pause_or_a_cancel(client):
    session = external(client)
    first = session.info().question
    session.session.pause()
    paused = session.answer(first, KSPACE[first.lines])
    assert (paused.state, paused.question, paused.measured) == ("paused", None, first.lines)
    session.session.resume()
    second = session.info().question
    session.session.cancel()
    assert session.answer(second, KSPACE[second.lines]).measured == first.lines + second.lines
    assert len(session.history()) == 2


def test_bad_answers_name_their_fault_and_change_nothing(client, http):
    session = external(client)
    first = session.info().question
    good = KSPACE[first.lines]
    assert "no line yet" in http.get(f"/v1/kspace/{session.id}/gains").json()["detail"]
    faults = {"is complex": abs(good), "NaN": good * np.nan, "shape": good.T, "signal": 0 * good}
    for message, values in faults.items():
        with pytest.raises(DwellwiseError, match=message):
            session.answer(first, values)
    second = session.answer(first, good).question
    with pytest.raises(DwellwiseError, match="same units"):
        session.answer(second, 1e9 * KSPACE[second.lines])
    with pytest.raises(DwellwiseError, match="no question 9"):
        session.answer(second.model_copy(update={"id": 9}), KSPACE[second.lines])
    assert session.info().question == second
    with pytest.raises(DwellwiseError, match="48 lines are asked for, but the scanner has only 47"):
        external(client, lines=48)


def test_a_simulated_scan_outlives_a_pause_and_a_kill_unchanged(server_process):
    scanner = {"height": 64, "width": 48, "noise": 0.01}
    with Client(server_process.url, KEY) as client:
        session = KspaceSession.create(client, lines=60, instrument=scanner)
        eventually(lambda: session.info().measured)
        session.session.pause()
        eventually(lambda: session.info().scanner.state == "finished")
        before = session.info().measured
        assert len(before) < 55
        session.session.resume()
        eventually(lambda: len(session.info().measured) > len(before))
        server_process.kill()
        server_process.start()
        assert eventually(lambda: session.info().scanner.result)["psnr_db"] > 30
        info = session.info()
    kspace = full_scan(None, info.settings.instrument, seed=0)
    assert info.measured == design_lines(Designer(Prior()), [kspace], 60)


def test_an_uploaded_series_gives_the_mask_that_the_command_gives(client, http, cli, tmp_path):
    save_cfl(tmp_path / "head", KSPACE.T)
    series = upload_series(client, tmp_path / "head.cfl")
    assert (series.slices, series.height, series.width, series.content) == (1, 47, 38, "kspace")
    assert series in list_series(client)
    assert http.get(f"/v1/series/{series.id}/slices/0/image.png").status_code == 200
    made = design(client, [series.id], lines=12)
    local = cli("design", "kspace", "head", "--lines", 12, "--out", "mask.cfl", "--json")
    assert json.loads(local.stdout) == made.model_dump()
    job = next(j for j in http.get("/v1/designs").json() if j["request"]["series"] == [series.id])
    for format in ("cfl", "hdr"):
        served = http.get(f"/v1/designs/{job['id']}/mask", params={"format": format})
        assert served.content == (tmp_path / f"mask.{format}").read_bytes()
    with pytest.raises(DwellwiseError, match=r"head\.cfl has only 47"):
        design(client, [series.id], lines=48)

    session = KspaceSession.create(client, lines=12, instrument={"series": series.id})
    session.session.pause()
    with pytest.raises(DwellwiseError, match="is scanning it"):
        delete_series(client, series.id)
    session.session.cancel()
    delete_series(client, series.id)
    assert series not in list_series(client)


def test_a_refused_upload_leaves_nothing(client, tmp_path):
    stack = np.stack([abs(TRUTH)] * 5)
    stack[4, 3, 3] = np.nan
    np.save(tmp_path / "holed.npy", stack)
    with pytest.raises(DwellwiseError, match=r"^holed\.npy: slice 4 holds NaN"):
        upload_series(client, tmp_path / "holed.npy")
    assert "holed.npy" not in [each.name for each in list_series(client)]


def test_the_scan_command_writes_the_mask_and_the_image(cli, tmp_path):
    np.save(tmp_path / "head.npy", TRUTH)
    done = cli("design", "scan", "head.npy", "--lines", 24, "--out", "m.npy", "--image", "i.npy")
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "m.npy").sum() == 24
    assert f"{psnr(np.load(tmp_path / 'i.npy'), TRUTH):.1f} dB" in done.stdout


def test_the_manuals_example_runs(url, monkeypatch):
    monkeypatch.setenv("DWELLWISE_URL", url)
    monkeypatch.setenv("DWELLWISE_API_KEY", KEY)
    manual = (ROOT / "docs" / "design.md").read_text()
    exec(manual.split("```python")[1].split("```")[0], names := {})
    assert psnr(names["image"], to_image(names["kspace"])) > 30
