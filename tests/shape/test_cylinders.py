import numpy as np
import pytest
import trimesh

from apercu import Compound, Cylinder, InputError, generate_compound
from apercu.geometry.poses import random_rotation
from apercu.geometry.solids import circle

SQUARE = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
UPRIGHT = [[0, 0, 0], [0, 0, 3]]


def solid(cylinder):
    mesh = cylinder.mesh()
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)


@pytest.mark.parametrize("section", [SQUARE, SQUARE[::-1]])
def test_a_tapered_prism_has_the_volume_of_a_frustum(section):
    mesh = solid(Cylinder(UPRIGHT, section, [1, 0.5]))
    assert mesh.is_volume
    assert mesh.volume == pytest.approx(3 * (4 + 2 + 1) / 3)


@pytest.mark.parametrize("open_ends", [(False, False), (True, False), (False, True), (True, True)])
def test_a_hollow_cylinder_holds_only_its_wall(open_ends):
    mesh = solid(Cylinder(UPRIGHT, circle(1, segments=96), [1, 1], wall=0.1, open_ends=open_ends))
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(0.1 * np.pi * (6 + open_ends.count(False)), rel=0.01)


def test_the_section_turns_with_the_axis():
    half_ring = np.c_[circle(5, segments=40, degrees=(0, 180)), np.zeros(40)]
    assert solid(Cylinder(half_ring, SQUARE, [1])).volume == pytest.approx(4 * 5 * np.pi, rel=0.01)


def test_relations_are_those_of_the_papers_figure_2():
    fuselage = Cylinder([[0, 0, 0], [10, 0, 0]], circle(1), [1])
    wing = Cylinder([[5, 0, 0], [7, 2 * np.sqrt(3), 0]], SQUARE * [1, 0.1], [1])
    compound = Compound([wing, fuselage])
    relations = compound.relations()[0]
    assert compound.primary is fuselage
    assert relations.axis_sine == pytest.approx(0.866, abs=1e-3)
    assert np.isnan(relations.section_sine)
    assert np.exp(relations.log_length) == pytest.approx(0.4)
    assert (relations.along, relations.away) == pytest.approx((0.1, np.sqrt(3) / 10))


def test_relations_ignore_pose_and_size(rng):
    plane = generate_compound("plane", rng)
    moved = plane.transformed(7 * random_rotation(rng), np.array([1e3, 0, 5]))
    np.testing.assert_allclose(moved.relations(), plane.relations(), atol=1e-6)


def test_json_keeps_everything(rng):
    tank = generate_compound("tank", rng)
    again = Compound.from_json(tank.to_json())
    assert [(part.name, part.types) for part in again] == [(part.name, part.types) for part in tank]
    np.testing.assert_array_equal(again.mesh().vertices, tank.mesh().vertices)


@pytest.mark.parametrize(
    "change",
    [
        {"axis": [[0, 0, 0]] * 2},
        {"section": SQUARE[:2]},
        {"scaling": [1, -1]},
        {"scaling": [np.nan]},
        {"types": ("a",)},
    ],
)
def test_an_impossible_cylinder_is_refused(change):
    with pytest.raises(InputError):
        Cylinder(**{"axis": UPRIGHT, "section": SQUARE, "scaling": [1]} | change)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"cylinders": []}', '{"cylinders": [{"axis": 1}]}', "[" * 100_000]
)
def test_other_json_is_refused(text):
    with pytest.raises(InputError):
        Compound.from_json(text)
