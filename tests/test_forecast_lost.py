"""The search areas that `fly` offers when its link is lost."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wavehold import WaveholdError
from wavehold.forecast.lost import search_areas
from wavehold.forecast.plane import encloses

T = np.arange(0, 120, 0.2)
NOISE = np.random.default_rng(0).normal(0, 0.01, (3, len(T)))
HOLDING = T, 40 + NOISE[0], -7 + NOISE[1], 6 + NOISE[2]


def holds(area, north, east):
    return encloses(area.outline @ [1, 1j], north + 1j * east)


def test_an_rov_that_held_still_floats_up_and_drifts_or_goes_on_holding():
    drift, course = search_areas(*HOLDING, 600, current=(0, 0.3), wind=(0, 0), origin=(44, 9))
    assert (drift.label, course.label) == ("stops and drifts", "carries on")
    assert_allclose(drift.centre, [40, -7 + 180], atol=1)
    assert holds(drift, 40, 173) and not holds(drift, 40, -7)
    assert (drift.depth, round(course.depth)) == (pytest.approx(0, abs=1e-9), 6)
    assert_allclose(drift.location, [44 + 40 / 111_112, 9 + 173 / 80_206], atol=2e-5)
    assert holds(course, 40, -7) and course.radius < 10
    assert 3 < search_areas(*HOLDING, 10)[0].depth < 5.5


def test_the_wind_moves_it_only_once_it_is_up():
    def blown(depth):
        return search_areas(*HOLDING[:3], 0 * T + depth, 300, current=(0, 0), wind=(-10, 0))[0]

    assert_allclose(blown(0).centre, [40 - 0.0155 * 10 * 300, -7], atol=1)
    assert_allclose(blown(500).centre, [40, -7], atol=0.2)


def test_an_unknown_current_is_not_taken_for_none():
    unknown, still = (search_areas(*HOLDING, 300, current=each)[0] for each in (None, (0, 0)))
    assert holds(unknown, 40 + 0.35 * 300, -7) and not holds(still, 40 + 0.35 * 300, -7)


@pytest.mark.parametrize("elapsed", [0, 5, 300, 1800, 86400])
def test_a_vehicle_that_ran_south_is_sought_south_and_within_its_reach(elapsed):
    course = search_areas(T, -1.5 * T + NOISE[0], NOISE[1], None, elapsed)[1]
    north, east = np.array(course.centre) - [-1.5 * T[-1], 0]
    assert north == pytest.approx(-1.5 * elapsed, rel=0.2, abs=0.1)
    assert abs(east) < 0.03 * elapsed + 0.1
    assert np.hypot(*(course.outline - [-1.5 * T[-1], 0]).T).max() < 1.12 * 1.5 * (elapsed + 4)
    assert np.isnan(course.depth)


def test_one_fix_or_a_ragged_track_will_do_but_none_will_not():
    for track in ([0], [1], [2], [3]), ([0, 1, 1, 0.5, 2], [1, 1, 9, 9, np.nan], [2] * 5, [3] * 5):
        for area in search_areas(*track, 60):
            assert_allclose(area.centre, [1, 2], atol=0.2)
            assert 10 < area.radius < 200
    with pytest.raises(WaveholdError, match="no position"):
        search_areas([], [], [], [], 5)
    with pytest.raises(WaveholdError, match="finite"):
        search_areas(*HOLDING, 5, wind=(np.nan, 0))


def test_it_loads_nothing_slow():
    code = "import sys, wavehold.forecast.lost as l; l.search_areas([0], [0], [0], [0], 9)"
    found = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"])
    assert not {b"torch", b"numba", b"scipy", b"polars", b"pydantic"} & set(found.split())
