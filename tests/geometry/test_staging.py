import numpy as np
import pytest

from apercu import Camera, InputError
from apercu.geometry.deviation import signed_distances
from apercu.geometry.poses import inverse, moved
from apercu.geometry.render import render
from apercu.geometry.solids import box, bracket, cylinder
from apercu.geometry.staging import stage_scene

PART = bracket()
SMALL = Camera(fx=285, fy=285, cx=160, cy=120, width=320, height=240)
KINDS = ["table", "pile", "floating"]


@pytest.mark.parametrize("kind", KINDS)
def test_depth_agrees_with_the_poses_to_the_stated_noise_and_without_bias(kind):
    rng, errors = np.random.default_rng(0), []
    for _ in range(8):
        scene = stage_scene([PART], rng, kind=kind, distance=0.6, noise=0.001)
        alone = render(scene.frame.camera, [PART], scene.poses).depth
        shown = scene.instance == 0
        assert scene.visible[0] == pytest.approx(shown.sum() / np.count_nonzero(alone), abs=0.05)
        errors.extend((scene.frame.depth - alone)[shown & (scene.frame.depth > 0)])
    low, middle, high = np.quantile(errors, [0.16, 0.5, 0.84])
    assert abs(middle) < 0.0001 and (high - low) / 2 == pytest.approx(0.001, rel=0.2)


@pytest.mark.parametrize("kind", KINDS)
def test_default_sensor_measures_most_of_a_target(kind):
    rng = np.random.default_rng(1)
    scenes = [stage_scene([PART], rng, kind=kind) for _ in range(10)]
    shares = [(scene.frame.depth[scene.instance == 0] > 0).mean() for scene in scenes]
    assert 0.75 < np.mean(shares) < 0.99


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mesh", [cylinder(0.02, 0.1), box((0.1, 0.06, 0.02))], ids=["rod", "block"])
def test_copies_do_not_pass_through_each_other(kind, mesh):
    rng = np.random.default_rng(2)
    poses = stage_scene([mesh] * 12, rng, kind=kind, camera=SMALL).poses
    points = moved(poses, mesh.sample(200, rng)[0].points).reshape(-1, 3)
    deepest = min(signed_distances(mesh, moved(inverse(pose), points)).min() for pose in poses)
    assert deepest > -0.025 * mesh.diameter


def test_scene_scales_with_the_part():
    small, large = (stage_scene([PART.scaled(k)], np.random.default_rng(3), camera=SMALL) for k in (1, 128))
    assert np.isclose(small.frame.depth * 128, large.frame.depth, rtol=1e-4).mean() > 0.99


@pytest.mark.parametrize("kind", ["table", "floating"])
@pytest.mark.parametrize("occlusion", [0, 0.5])
def test_occlusion_is_about_as_asked(kind, occlusion):
    rng = np.random.default_rng(4)
    scenes = [stage_scene([PART], rng, kind=kind, camera=SMALL, occlusion=occlusion) for _ in range(12)]
    assert np.median([1 - scene.visible[0] for scene in scenes]) == pytest.approx(occlusion, abs=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_scene_without_targets_needs_a_size(kind):
    rng = np.random.default_rng(5)
    scene = stage_scene([], rng, kind=kind, size=0.1, clutter=[PART], camera=SMALL)
    assert len(scene.poses) == len(scene.visible) == 0 and (scene.instance == -1).all()
    with pytest.raises(InputError, match="size"):
        stage_scene([], rng, kind=kind)
