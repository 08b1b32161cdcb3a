import numpy as np
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays

from services.core.geometry import rectangles


@settings(max_examples=60, derandomize=True, deadline=None)
@given(arrays(bool, (6, 7)))
def test_rectangles_cover_exactly_the_set_cells_once(cells):
    painted = np.zeros(cells.shape, int)
    for rect in rectangles(cells):
        painted[rect.area] += 1
    np.testing.assert_array_equal(painted, cells)
