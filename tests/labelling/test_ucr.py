import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.labelling.symmetry import angle_loss, symmetry_losses
from rsar_builder.labelling.ucr import CODERS, named_coder

coders = st.sampled_from(list(CODERS.values()))
headings = st.floats(-math.pi / 2, math.pi / 2 - 1e-6)


def double(value):
    return torch.tensor(value, dtype=torch.float64)


def test_thirty_degrees_is_encoded_by_the_formulas():
    angle = double(math.pi / 6)
    assert CODERS["ucr2"].encode(angle).tolist() == pytest.approx([0.5, math.sqrt(3) / 2])
    assert CODERS["ucr3"].encode(angle).tolist() == pytest.approx([0.5, -1, 0.5])


@given(coders, headings, st.integers(-3, 3), st.floats(0.01, 10))
def test_decoding_gives_the_heading_back_at_any_radius(coder, angle, half_turns, radius):
    decoded = coder.decode(radius * coder.encode(double(angle + half_turns * math.pi)))
    assert -math.pi / 2 <= decoded < math.pi / 2
    assert math.sin(decoded - angle) == pytest.approx(0, abs=1e-9)


@given(coders, headings)
def test_an_exact_encoding_is_valid_and_costs_nothing(coder, angle):
    m = coder.encode(double(angle))
    assert coder.is_valid(m)
    assert coder.unit_circle_loss(m) == pytest.approx(0, abs=1e-9)


def test_the_unit_circle_loss_follows_its_formula():
    assert CODERS["ucr2"].unit_circle_loss(double([0.3, 0.4])) == pytest.approx(0.75)
    assert CODERS["ucr3"].unit_circle_loss(double([1, 1, -0.5])) == pytest.approx(0.75 + 1.5)


@given(coders)
def test_nothing_jumps_at_the_angle_boundary(coder):
    below, above = double(math.pi / 2 - 1e-4), double(-math.pi / 2 + 1e-4)
    assert (coder.encode(below) - coder.encode(above)).norm() < 1e-3
    assert angle_loss(below - above) < 1e-6


@pytest.mark.parametrize("name", CODERS)
@pytest.mark.parametrize("value", [0.0, 1e-30, 1e-5, 1e-3])
def test_gradients_are_finite_at_the_origin(name, value):
    coder = CODERS[name]
    raw = torch.tensor([value, *[0.0] * (coder.dimensions - 1)], requires_grad=True)
    m = coder.constrain(raw)
    (angle_loss(coder.decode(m) - 0.5) + coder.unit_circle_loss(m)).backward()
    assert raw.grad.isfinite().all()


def test_only_ucr_has_an_invalid_region():
    near_origin = double([[0.3, 0.3], [0.4, 0.3]])
    assert named_coder("ucr2").is_valid(near_origin).tolist() == [False, True]
    assert named_coder("ucr2", 0.1).is_valid(near_origin).all()
    assert named_coder("acm", 0.5).is_valid(near_origin).all()
    assert named_coder("psc").unit_circle_weight == 0


def test_the_hard_constraint_normalises_onto_the_circle():
    assert CODERS["hard"].constrain(double([0.3, -0.4])).tolist() == pytest.approx([0.6, -0.8])
    assert CODERS["ucr2"].constrain(double([0.3, -0.4])).tolist() == [0.3, -0.4]


@given(headings, st.floats(0.25 * math.pi, 0.75 * math.pi))
def test_symmetry_is_met_by_the_true_angle_and_not_by_an_offset_one(angle, rotation):
    views = [double(each) for each in (angle, angle + rotation - math.pi, -angle)]
    assert symmetry_losses(*views, double(rotation)) == pytest.approx((0, 0), abs=1e-9)
    offset = symmetry_losses(*(each + 0.2 for each in views), double(rotation))
    assert offset == pytest.approx((0, 0.4 - 0.05))
