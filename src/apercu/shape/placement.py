"""Reconstruction from cylinders: the network says which slots are empty, and a layout says where they lie."""

import numpy as np

from apercu.arrays import Array
from apercu.geometry.points import similarity
from apercu.geometry.poses import basis_around, rotation_about
from apercu.shape.compound import Compound
from apercu.shape.network import Evidence, SlotMapping

ROLLS = 12
EVIDENCE_WEIGHT = 0.02  # primary lengths of misplacement that a nat of the network's evidence outweighs
DIRECTION_WEIGHT = 0.05


def _landmarks(compound: Compound) -> Array:
    """(parts, 3, 3): one end, the centre of mass, the other end."""
    return np.array(
        [[p.axis[0], np.average(p.axis, axis=0, weights=p.scaling**2), p.axis[-1]] for p in compound]
    )


def laid_out(
    evidence: Evidence, label: str, mapping: SlotMapping
) -> tuple[list[str | None], Compound | None]:
    """Each cylinder's slot, and the class's layout moved onto the cylinders.

    Relations cannot tell a left wing from a right one, so the slots are matched again by place.
    """
    from scipy.optimize import linear_sum_assignment

    model, seen = evidence.network.classes[label], evidence.instance.compound
    names = list(model.slots.rows)
    slots = [None if row is None else names[row] for row in mapping.slots]
    layout, drawn = model.layout, [part.name for part in model.layout or ()]
    matched = [number for number, slot in enumerate(slots) if slot in drawn]
    if layout is None or not matched:
        return slots, None
    anchor = max(matched, key=lambda number: seen.chord_lengths[number])
    twin, size = layout[drawn.index(slots[anchor])], seen.chord_lengths[anchor]
    gains = evidence.gains(label)[evidence.primaries.index(mapping.primary), mapping.slots[mapping.primary]]
    gains = gains[np.ix_(matched, [names.index(name) if name in names else 0 for name in drawn])]
    ours, theirs = _landmarks(seen)[matched], _landmarks(layout)
    majors = [np.array([part.major_direction for part in compound]) for compound in (seen, layout)]
    own, factor = basis_around(twin.chord / np.linalg.norm(twin.chord)), size / np.linalg.norm(twin.chord)
    trials = []
    for way in (seen[anchor].chord / size, -seen[anchor].chord / size):
        for roll in rotation_about(way, np.arange(ROLLS) * 2 * np.pi / ROLLS):
            linear = factor * roll @ basis_around(way).T @ own
            shift = seen[anchor].centre - linear @ twin.centre
            for _ in range(2):
                ways = np.stack([theirs, theirs[:, ::-1]])
                gaps = (
                    np.linalg.norm(ours[:, None, None] - (ways @ linear.T + shift), axis=-1).mean(axis=-1)
                    / size
                )
                twist = np.nan_to_num(
                    1 - np.abs(majors[0][matched] @ linear @ majors[1].T) / np.linalg.norm(linear[0])
                )
                costs = gaps.min(axis=1) + DIRECTION_WEIGHT * twist - EVIDENCE_WEIGHT * gains
                rows, columns = linear_sum_assignment(costs)
                trials.append((costs[rows, columns].sum(), columns, linear, shift))
                if len(matched) > 1:
                    partners = ways[gaps.argmin(axis=1)[rows, columns], columns]
                    linear, shift = similarity(partners.reshape(-1, 3), ours.reshape(-1, 3))
    _, columns, linear, shift = min(trials, key=lambda trial: trial[0])
    for number, column in zip(matched, columns, strict=True):
        slots[number] = drawn[column]
    return slots, layout.transformed(linear, shift)
