"""What a later release may change without harm to the sessions of an earlier one."""

import numpy as np
import pytest
from sqlalchemy import select

from dwellwise.kspace import KspaceSession
from dwellwise.localisation import Localisation
from dwellwise.wire.kspace import KspaceRequest
from dwellwise.wire.localisations import LocalisationRequest
from dwellwise.wire.sessions import SessionRequest, SessionSettings
from harness.servers import external
from models.sessions import SessionRow
from services.core.stored import as_stored
from services.files.export.remote import RemoteSource
from services.numerics.policies.interval.policy import IntervalPolicy
from services.numerics.policies.sparse.policy import SparsePolicy
from services.numerics.policies.targeted.policy import TargetedPolicy
from tests.stores.reading import scan
from tests.support.workflow import serving

SENSOR = [{"cost": 1, "channel": {"kind": "binary", "false_positive": 0.1, "false_negative": 0.2}}]
REGION = {"top": 0, "bottom": 32, "a": 0, "b": 64}


@pytest.mark.parametrize(
    ("model", "given"),
    [
        (SessionSettings, {"always": [REGION], "instrument": external(integration=(2, 9))}),
        (SessionSettings, {"instrument": {"driver": "bridge", "name": "a", "dwells_ns": [50]}}),
        (
            SessionSettings,
            {
                "instrument": {
                    "driver": "simulated",
                    "noise": {},
                    "faults": [{"kind": "cut", "at": 1}],
                }
            },
        ),
        (KspaceRequest, {"lines": 8, "instrument": external(16, 16)}),
        (LocalisationRequest, {"types": SENSOR, "prior": {"weights": [[1.0, 2.0], [0.0, 1.0]]}}),
    ],
)
def test_stored_settings_read_as_they_were_given(model, given):
    settings = model.model_validate(given)
    assert as_stored(model, settings.model_dump(mode="json")) == settings


def test_sessions_outlive_a_change_of_defaults_limits_and_fields(own, store):
    image = own.create_session(policy="uniform", instrument=external())
    scalar = Localisation.create(own, types=SENSOR)
    mri = KspaceSession.create(own, lines=8, instrument=external(16, 16))
    with store.db.read() as db:
        stored = db.get(SessionRow, image.id).settings
    assert not {"miss_rate", "strip_px", "scanned_share"} & stored.keys()
    assert image.info().settings.keys() == SessionSettings.model_fields.keys()

    with store.db.write() as db:  # as if a release with other defaults and limits had made them
        for row in db.scalars(select(SessionRow)):
            earlier = {"strip_px": 31, "retries": 101, "batch": 33, "name": "", "dropped": 1}
            row.settings = row.settings | earlier

    assert len(own.sessions()) == own.overview().total == 3
    assert image.answer_all(scan).state == "finished"
    assert scalar.answer(scalar.info().question, 1).answered == 1
    assert own.connection.get(f"/kspace/{mri.id}")["settings"]["batch"] == 33
    exported = RemoteSource(image).run.record["settings"]
    assert exported["retries"] == 101
    assert exported.keys() == SessionRequest(policy="uniform").applied().keys()
    assert "strip_px" not in exported


@pytest.mark.parametrize("masks", [True, False])
@pytest.mark.parametrize(
    ("policy", "settings"),
    [
        (TargetedPolicy, {"scorer": "builtin:synthetic", "never": [REGION]}),
        (IntervalPolicy, {"scorer": "builtin:synthetic", "policy": "interval"}),
        (SparsePolicy, {"policy": "sparse"}),
    ],
)
def test_a_paused_session_resumes_when_its_policy_s_state_has_changed_form(
    tmp_path, monkeypatch, policy, settings, masks
):
    instrument = external(192, 256, masks=masks, command_overhead_ms=1)
    with serving(tmp_path / "data") as client:
        session = client.create_session(instrument=instrument, slices=3, **settings)
        while (questions := session.questions().questions)[0].slice == 0:
            for question in questions:
                session.answer(question, scan(question))
        session.pause()
    real_step = policy.step

    def step(self, situation):
        assert situation.slice == 2, "it was shown the last release's state"
        assert not situation.carried
        return real_step(self, situation)

    monkeypatch.setattr(policy, "version", policy.version + 1)
    monkeypatch.setattr(policy, "step", step)
    with serving(tmp_path / "data") as client:
        session = client.session(session.id)
        session.resume()
        assert session.answer_all(scan).state == "finished"

        expected = np.full((192, 256), 600)
        expected[:32, :64] *= "never" not in settings
        np.testing.assert_array_equal(session.scans(1), expected)
        assert session.scans(2).mean() < 500
        [warning] = [each for each in session.events() if "another release" in each.message]
        assert warning.slice == 1
