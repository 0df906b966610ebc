import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from digitknn.preprocessing.filters import blurred, closed


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 45))
def test_filters_agree_with_scipy(height, width, reach):
    values = np.random.default_rng(0).random((height, width), np.float32)
    size, weights = 2 * reach + 1, np.outer([1, 2, 1], [1, 2, 1]) / 16
    expected = ndimage.grey_closing(values, size, mode="nearest")
    np.testing.assert_array_equal(closed(values, size), expected)
    np.testing.assert_allclose(
        blurred(values), ndimage.convolve(values, weights, mode="nearest"), 1e-5
    )
