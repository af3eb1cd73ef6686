"""Skills and answers, as `learn pose`, `locate`, `explain` and the demo print them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from apercu.cli.printing import print_table, say, table_lines

if TYPE_CHECKING:
    from apercu.arrays import Array
    from apercu.pose.found import Found
    from apercu.pose.skill import Skill


def facts_of(skill: "Skill") -> dict[str, Any]:
    model, validation = skill.subject.model, skill.strategy.validation
    return {
        "name": model.name,
        "input": skill.subject.sense_name,
        "diameter": model.diameter,
        "symmetry": str(model.symmetry),
        "validation": asdict(validation) | {"met": validation.met},
    }


def print_skills(skills: Sequence["Skill"]) -> None:
    from apercu.report.strategy_facts import COLUMNS, cells, remarks

    print_table(COLUMNS, map(cells, skills))
    for line in remarks(skills):
        say(line)


def _pose_cells(pose: "Array") -> list[str]:
    from apercu.geometry.poses import quaternion_xyzw

    position = " ".join(f"{value:8.5f}" for value in pose[:3, 3])
    return [position, " ".join(f"{value:7.4f}" for value in quaternion_xyzw(pose))]


def answer_lines(answers: Sequence["Found"], extra: dict[str, Sequence[Any]] | None = None) -> Iterator[str]:
    """A row for each, with `extra` columns, and then whatever makes a pose less than unique."""
    from apercu.geometry.poses import rotation_angle

    if not answers:
        yield "not found"
        return
    frame, extra = answers[0].frame, extra or {}
    in_world = frame.world_from_camera is not None
    unit, scale = ("px", 1) if frame.kind == "photo" else ("mm", 1e3)
    place = "world" if in_world else "cloud" if frame.kind == "cloud" else "camera"
    columns = [
        "#",
        "object",
        "confidence",
        f"{place} x y z (m)",
        "quaternion x y z w",
        "visible",
        f"rms ({unit})",
    ]
    rows = [
        [
            number,
            found.name,
            f"{found.confidence:.3f}",
            *_pose_cells(found.world_from_model if in_world else found.camera_from_model),
            None if found.visible_fraction is None else f"{found.visible_fraction:.0%}",
            None if found.rms_error is None else f"{scale * found.rms_error:.2f}",
            *(values[number - 1] for values in extra.values()),
        ]
        for number, found in enumerate(answers, 1)
    ]
    yield from table_lines([*columns, *extra], rows)
    for name, symmetry in {found.name: found.symmetry for found in answers if found.symmetry}.items():
        yield f"{name} is symmetric ({symmetry}), so its pose is one of several that fit its shape"
    for number, found in enumerate(answers, 1):
        if found.ambiguous:
            other = found.alternatives[0]
            turn = math.degrees(rotation_angle(other.camera_from_model, found.camera_from_model))
            yield (
                f"#{number} is ambiguous: a pose turned by {turn:.0f} degrees has confidence "
                f"{other.confidence:.3f}; --json gives both"
            )
        for name, confidence in found.look_alikes.items():
            yield f"#{number} may be {name} instead, with confidence {confidence:.3f}"
