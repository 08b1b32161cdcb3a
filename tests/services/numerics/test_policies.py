"""What every policy must do, on any frame and instrument."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dwellwise.wire.instruments import Noise
from dwellwise.wire.sessions import SessionRequest
from harness.servers import external
from services.core import geometry
from services.core.geometry import Rect
from services.numerics.noise import noisy_mean
from services.numerics.policies.catalogue import make_policy
from services.numerics.policies.rehearsal import rehearse
from services.numerics.scorers.catalogue import builtin_scorer
from services.simulators.tissue import SyntheticTissue

TISSUE = SyntheticTissue(3)
SCORERS = {"uniform": None, "interval": "svm", "targeted": "neural"}


@pytest.mark.parametrize("policy", SCORERS)
@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    shape=st.sampled_from([(1, 1), (3, 70), (251, 333), (251, 333)]),
    masks=st.booleans(),
    alignment=st.sampled_from([1, 3, 16]),
    overhead_ms=st.sampled_from([0, 5, 5000]),
    full=st.sampled_from([1, 7, 80, 81, 600, 601]),
)
def test_every_pixel_is_scanned_within_the_limits(
    policy, shape, masks, alignment, overhead_ms, full
):
    instrument = external(*shape, masks=masks, alignment=alignment, command_overhead_ms=overhead_ms)
    request = SessionRequest(policy=policy, instrument=instrument, slices=2, full_scans=full)
    scorer = SCORERS[policy] and builtin_scorer(SCORERS[policy])
    rng = np.random.default_rng(0)

    def scan(index, rect, scans):
        return noisy_mean(TISSUE.window(index, rect), scans, Noise(), rng)

    for result in rehearse(make_policy(request, scorer), scan, 2):
        assert 1 <= result.canvas.scans.min() <= result.canvas.scans.max() <= full
        for ask in result.asks:
            assert ask.rect.overlap(Rect.whole(shape)) == ask.rect
            assert ask.scans >= 1
            assert ask.mask is None or (masks and ask.mask.shape == ask.rect.shape)
            ends = (shape[0], shape[0], shape[1], shape[1])
            assert all(
                e % alignment == 0 or e == end for e, end in zip(ask.rect, ends, strict=True)
            )


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(1, 32768), st.integers(1, 32768), st.sampled_from([1, 32, 96, 256]))
def test_sectors_partition_the_frame_and_fit_a_question(height, width, grid):
    sectors = geometry.split_frame(height, width, grid)
    assert sum(sector.pixels for sector in sectors) == height * width
    assert len({(sector.top, sector.a) for sector in sectors}) == len(sectors)
    assert all(
        sector.pixels <= 2**24 and sector.top % grid == sector.a % grid == 0 for sector in sectors
    )
