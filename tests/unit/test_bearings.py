import pytest
from hypothesis import given
from hypothesis import strategies as st

from spallwatch.errors import BadInput
from spallwatch.models.bearings import known_bearings, orders_for, orders_from_geometry


@pytest.mark.parametrize(
    ("name", "published"),
    [  # CWRU's tables, whose "rolling element" is twice the spin
        ("6205", (3.5848, 5.4152, 4.7135 / 2, 0.39828)),
        ("6203", (3.0530, 4.9469, 3.9874 / 2, 0.3817)),
        ("MaFaulDa", (2.998, 5.002, 1.871, 0.375)),
    ],
)
def test_orders_are_the_published_ones(name, published):
    assert orders_for(name) == pytest.approx(published, rel=1e-3)


def test_the_contact_angle_counts():
    bpfo, bpfi, *_ = orders_for("Rexnord ZA-2115")
    assert [bpfo * 2000 / 60, bpfi * 2000 / 60] == pytest.approx([236, 297], abs=0.5)


@pytest.mark.parametrize(
    "name",
    ["SKF 6205-2RS", "skf6205 2rs jem", " 6205ZZ", "NSK 6205 DDU", "6205-2Z/C3", "9, .3126, 1.537"],
)
def test_spellings_of_one_bearing_agree(name):
    assert orders_for(name) == orders_for("6205")


@pytest.mark.parametrize("name", ["62052", "62205", "16205", "6205X", "", "SKF 6204C3", "NU205"])
def test_another_size_is_not_taken_for_a_known_one(name):
    with pytest.raises(BadInput, match="not in the catalogue"):
        orders_for(name)


def test_an_unknown_name_lists_near_ones():
    with pytest.raises(BadInput, match=r"Nearest: .*ZA-2115"):
        orders_for("ZA-2116")


@pytest.mark.parametrize(
    "geometry", ["2,7,39", "9.5,7,39", "9,39,7", "9,0,39", "9,7,39,120", "9,7..9,39"]
)
def test_impossible_geometry_is_refused(geometry):
    with pytest.raises(BadInput):
        orders_for(geometry)


def test_a_users_catalogue_adds_and_overrides(tmp_path):
    path = tmp_path / "bearings.toml"
    path.write_text(
        '["6205"]\norders = [3, 5, 2, 0.4]\n'
        '["NU 312"]\nelements = 12\nelement_diameter = 20\npitch_diameter = 100\n'
    )
    assert orders_for("SKF 6205-2RS", path) == (3, 5, 2, 0.4)
    assert orders_for("nu312", path) == pytest.approx((4.8, 7.2, 2.4, 0.4))
    assert orders_for("6203", path) == orders_for("6203")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[a]\nballs = 9", "balls"), ("[a]\nelements = 9", "give orders"), ("[a", "cannot read")],
)
def test_a_bad_catalogue_names_the_cause(tmp_path, text, cause):
    (tmp_path / "bearings.toml").write_text(text)
    with pytest.raises(BadInput, match=cause):
        orders_for("6205", tmp_path / "bearings.toml")


def test_every_entry_has_a_whole_number_of_elements():
    for bpfo, bpfi, _, ftf in known_bearings().values():
        assert bpfo + bpfi == pytest.approx(round(bpfo + bpfi), abs=0.002)
        assert bpfo / ftf == pytest.approx(bpfo + bpfi, rel=0.002)


@given(st.integers(3, 60), st.floats(0.02, 0.45))
def test_a_ball_rolls_on_the_outer_race_without_sliding(elements, diameter):
    _, _, bsf, ftf = orders_from_geometry(elements, diameter, 1.0)
    assert bsf * diameter == pytest.approx(ftf * (1 + diameter))
