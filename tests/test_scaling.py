import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sardet_model.radiometry import guess_radiometry, to_amplitude
from sardet_model.scaling import Scaling, to_grey


def sea(shape, looks=4.4, seed=0):
    return np.sqrt(np.random.default_rng(seed).gamma(looks, 1 / looks, shape)).astype(np.float32)


@given(st.integers(1, 400), st.integers(1, 400), st.floats(-8, 8))
def test_gain_does_not_change_the_greys(height, width, exponent):
    amplitude = sea((height, width))
    grey, other = (to_grey(amplitude * np.float32(gain), Scaling()) for gain in (1, 10**exponent))
    assert grey.shape == (height, width)
    assert np.abs(grey.astype(int) - other).max() <= 1


def test_a_swath_that_fades_is_levelled_and_nodata_stays_black():
    amplitude = sea((300, 4000)) * np.geomspace(1, 10, 4000, dtype=np.float32)
    amplitude[:, :333] = 0
    grey = to_grey(amplitude, Scaling())
    assert not grey[:, :333].any()
    assert grey[:, 333:3933].reshape(300, -1, 20).mean((0, 2)) == pytest.approx(24, abs=2.5)


FORMS = {
    "amplitude": lambda a: a,
    "power": lambda a: a**2,
    "db": lambda a: 20 * np.log10(a),
}


@given(
    st.sampled_from(list(FORMS)),
    st.sampled_from([1, 2, 4.4, 8]),
    st.floats(-2.5, 3),
    st.integers(0, 99),
)
def test_speckle_tells_the_radiometry_at_any_gain(kind, looks, exponent, seed):
    amplitude = sea((256, 256), looks, seed) * np.float32(10**exponent)
    values = FORMS[kind](amplitude)
    radiometry = guess_radiometry([values])
    if looks > 5 and not radiometry.sure:
        return  # well-averaged power is like textured amplitude, and the user is told so
    assert radiometry.kind == kind
    ratio = to_amplitude(values, radiometry) / amplitude
    assert np.quantile(ratio, 0.99) == pytest.approx(np.quantile(ratio, 0.01), rel=1e-3)
