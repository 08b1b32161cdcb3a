"""The sparse policy on a bridged instrument."""

import numpy as np
import pytest

from tests.support.bridges import refusal


@pytest.mark.parametrize("masks", [True, False])
def test_a_bridge_scans_its_share_once(client, bridge, masks):
    with bridge.running(masks=masks, command_overhead_ms=1):
        request = {"policy": "sparse", "scanned_share": 0.125, "slices": 2}
        session = client.create_session(
            instrument=bridge.instrument, **{"full_scans": 600} | request
        )
        info = session.wait()

    assert (info.state, info.usage.lost_exposures) == ("finished", 0)
    assert session.dose(1).max() == 600
    assert np.mean(session.scans(1) > 0) == pytest.approx(0.125, abs=0.003)
    assert "sparse slices have gaps" in refusal(session.make_specimen)
