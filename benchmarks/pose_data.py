"""What the pose benchmarks share: learning from a BOP folder, and scoring on its test frames."""

import numpy as np

import apercu
from apercu.geometry.pose_error import add, add_s
from apercu.io.bop import read_bop
from apercu.workflows.bop_examples import MIN_VISIBLE, spread


def _views(folder, split, each):
    return [view for scene in read_bop(folder).scenes(split) for view in spread(scene.views, each)]


def shown(view):
    """The names of the objects that show enough to count."""
    return [name for name, shares in view.visible_fractions.items() if max(shares) >= MIN_VISIBLE]


def learned(folder, examples=4):
    """From the meshes, and `examples` frames of each training scene."""
    frames = [
        apercu.Example(view.frame(), {name: view.poses[name] for name in shown(view)})
        for view in _views(folder, "train", examples)
    ]
    return apercu.Locator.learn(
        {name: model.mesh for name, model in read_bop(folder).models.items()}, examples=frames
    )


def test_views(folder, each=None):
    return _views(folder, "test", each)


def is_right(model, pose, truths):
    """ADD, or ADD-S for a symmetric object, under a tenth of the diameter."""
    points = model.mesh.sample(1000, np.random.default_rng(0))[0].points
    symmetric = model.info.get("symmetric", any(key.startswith("symmetries") for key in model.info))
    return (
        min((add_s if symmetric else add)(points, pose, truth) for truth in truths)
        < 0.1 * model.mesh.diameter
    )
