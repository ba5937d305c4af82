"""Routes as people type or save them."""

import pytest

from wavehold.core.errors import WaveholdError
from wavehold.guidance.orders import MAX_WAYPOINTS
from wavehold.guidance.route_file import read_route


def rows(route):
    return [[each.forward, each.right, each.down, each.turn] for each in route.waypoints]


@pytest.mark.parametrize(
    "text",
    [
        "forward,right,down,turn\n2,0,0,90\n2,1.5,0,0",
        "forward right down turn\n2 0 0 90\n2 1.5 0 0\n",
        "2,0,0,90\n2,1.5,0,0\n",
        "# the quay\n  2  0    0 90\n\n  2  1.5  0  0\n",
        "2;0;0;90\r\n2;1,5;0;0\r\n;;;\r\n",
        "sep=;\n2;0;0;90\n2;1,5;0;0\n",
        "2\t0\t0\t90\r2\t1.5\t0\t0\r",
        "\ufeffTurn (deg);Right [cm];forward_m;note\n90;0;2;ladder\n0;150;2;corner\n",
        "Pier survey\n\nid, forward, right, turn\n1, 2, , 90\n# turn right here\n2, 2, 1.5, 0\n",
        "# forward right turn\n2 0 90\n2 1.5 0\n",
        "forward,right,turn\nm,m,rad\n2,0,1.5707963267948966\n2,1.5,0\n",
    ],
)
def test_each_form_gives_the_same_route(text, tmp_path):
    path = tmp_path / "route.csv"
    path.write_bytes(text.encode())
    for source in (text, text.encode(), path, str(path)):
        assert rows(read_route(source)) == [[2, 0, 0, pytest.approx(90)], [2, 1.5, 0, 0]]


def test_columns_may_be_missing_and_a_short_last_row_stays():
    assert rows(read_route("2,1")) == [[2, 1, 0, 0]]
    assert rows(read_route("turn\n90\n90\n0")) == [[0, 0, 0, 90], [0, 0, 0, 90], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("foward,right\n1,2\n", "unknown column 'foward'"),
        ("x,y,z\n1,2,3\n", "no column 'forward'"),
        ("forward,Forward\n1,2\n", "more than one"),
        ("forward,turn (m)\n1,2\n", "cannot be in"),
        ("forward,right\n1,2\n,3\n", "line 3: 'forward' needs a number"),
        ("forward\n1\ninf\n", "line 3"),
        ("forward,right\nNaN,1\n", "line 2: 'NaN' in 'forward' is not a number"),
        ("forward\n1\nn/a\n2\n", "line 3"),
        ("forward,right\n#REF!,1\n2,1\n", "line 2"),
        pytest.param("forward,note\n1," + "x" * 200_000, "not CSV", id="wide"),
        ("1,2\n3,left\n", "line 2"),
        ("1,2,3,4,5\n", "more than four"),
        ("\n1,2,3,4,5\n", "more cells|more than four"),
        ("forward,right\n", "no rows"),
        ("", "no column"),
        pytest.param("1\n" * (MAX_WAYPOINTS + 1), "rows at most", id="long"),
        pytest.param("1" * 3_000_000, "MB at most", id="large"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(WaveholdError, match=cause):
        read_route(text.encode())


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(WaveholdError, match=r"none\.csv: No such file"):
        read_route(tmp_path / "none.csv")
