"""A BOP folder as what `Locator.learn` takes."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from apercu.errors import InputError
from apercu.geometry.symmetry import Symmetry
from apercu.io import bop
from apercu.pose.goal import Example

MIN_VISIBLE = 0.1  # BOP leaves out instances that show less
T = TypeVar("T")


def listed_symmetry(model: bop.Model) -> Symmetry | None:
    """None if models_info.json lists none for it."""
    if not (model.info.get("symmetries_discrete") or model.info.get("symmetries_continuous")):
        return None
    try:
        return Symmetry.from_bop(model.info)
    except InputError as error:
        raise InputError(f"{model.path.with_name('models_info.json')}: {error}") from error


def view_name(view: bop.View) -> str:
    return f"{_scene_name(view)}/{view.image_id:06d}"


def _scene_name(view: bop.View) -> str:
    return "/".join(view.scene.folder.resolve().parts[-2:])


def spread(items: Sequence[T], most: int | None) -> list[T]:
    count = len(items) if most is None else min(most, len(items))
    return [items[(2 * number + 1) * len(items) // (2 * count)] for number in range(count)]


def examples_of(
    views: Sequence[bop.View], names: Collection[str], most: int, *, depth: bool
) -> list[Example]:
    """Up to `most` frames that show each object, spread evenly. Only those frames are read."""
    chosen = dict.fromkeys(
        view
        for name in names
        for view in spread([v for v in views if max(v.visible_fractions.get(name, [0])) >= MIN_VISIBLE], most)
    )
    return [
        Example(
            view.frame(depth=depth),
            {
                name: poses
                for name, poses in view.poses.items()
                if max(view.visible_fractions[name]) >= MIN_VISIBLE
            },
            name=view_name(view),
            scene=_scene_name(view),
        )
        for view in chosen
    ]
