"""Doses, forecasts and savings, as the dashboard words them."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.dashboard.screen import button, choose, picture
from tests.support.workflow import slow_session


def test_a_trial_is_forecast_and_started_in_microseconds(signed_in, client):
    page = signed_in
    page.get_by_role("link", name="New session").click()
    typed = {"Slices": 2, "Width": 512, "Height": 512, "A command": 5, "A line": 10}
    for label, value in (typed | {"Full dose": 20, "Least dose": 0.1, "One cut": 500}).items():
        page.get_by_label(label).fill(str(value))
    expect(page.get_by_text("Adapting will not pay")).to_contain_text("cutting takes")
    expect(page.get_by_label("Speed-up")).to_contain_text("of 20 µs")
    assert page.get_by_alt_text("image and dose").evaluate("image => image.naturalWidth") > 1000

    page.get_by_label("Trial").check()
    button(page, "Start").click()

    expect(page.get_by_role("status", name="State")).to_have_text("finished")
    info = client.sessions()[0]
    assert (info.settings["full_scans"], info.settings["background_scans"]) == (400, 2)
    assert info.settings["instrument"]["line_overhead_us"] == 10
    expect(page.get_by_label("would have saved")).to_contain_text(
        f"{info.usage.would_save_s:.3g} s"
    )
    expect(page.get_by_label("would have missed")).to_contain_text(re.compile(r"\d%"))
    expect(page.get_by_label("Time taken")).to_contain_text("declared costs")
    expect(page.get_by_label("Time saved")).to_have_count(0)
    choose(page, "Dose")
    given = picture(page)
    choose(page, "Planned")
    expect(page.get_by_text("20 µs (log)")).to_be_visible()
    assert np.mean(picture(page)) < 0.7 * np.mean(given)


def test_a_measured_loss_reads_as_time_lost(signed_in, client):
    session = slow_session(client)

    expect(signed_in.get_by_role("row", name=session.id[:8])).to_contain_text("7 s lost")
    signed_in.get_by_role("link", name=session.id[:8]).click()

    expect(signed_in.get_by_label("Time taken")).to_contain_text("measured, with 7 s of waiting")
    expect(signed_in.get_by_label("Time lost")).to_contain_text("7 s")
