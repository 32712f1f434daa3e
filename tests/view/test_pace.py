import pytest

from surfel.view.pace import LEAST_PIXELS, MOVING_SECONDS, SHARP_PIXELS, Pace


@pytest.mark.parametrize("rate, expected", [(2e6, 2e6 * MOVING_SECONDS), (1e3, LEAST_PIXELS), (1e9, SHARP_PIXELS)])
def test_a_moving_picture_is_as_large_as_the_machine_draws_in_time(rate, expected):
    pace = Pace()
    for sight in range(10):
        pixels = pace.pixels(sight, 0)
        pace.record(sight, pixels, 0, pixels / rate)
    assert pixels == pytest.approx(expected)


def test_a_view_at_rest_is_drawn_sharp_once():
    pace, drawn = Pace(), []
    for now in (0, 0.1, 0.5, 0.6, 9):
        drawn.append(pixels := pace.pixels("still", now))
        if pixels:
            pace.record("still", pixels, now, now + 0.05)
    assert drawn[0] < SHARP_PIXELS and drawn[1:] == [None, SHARP_PIXELS, None, None]
