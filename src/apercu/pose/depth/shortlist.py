"""Which objects of a large library are worth verifying in a view, and at which poses.

The common index proposes poses. Each seed keeps its best few objects, and then each place does. That needs
only coarse tables, so an object's fine ones are built when it is first shortlisted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context
from apercu.engine.sources import generator
from apercu.pose.depth.contest import mask_of
from apercu.pose.depth.cues import scores_of, scratch_for
from apercu.pose.depth.index import Index, index_of, proposals
from apercu.pose.depth.judgement import corrections
from apercu.pose.depth.levels import GLANCE, NUDGED, ROUGH_SLACK, scored
from apercu.pose.depth.pair_sampling import spread_seeds
from apercu.pose.depth.refinement import distinct_poses, nudged, settled, within_mask
from apercu.pose.depth.scene import scene_of, seeds_of
from apercu.pose.depth.target import Target
from apercu.pose.depth.verifiers import first_look
from apercu.pose.sense import Claim

BAND = 2.5  # the ratio of diameters that one index serves
DENSITY, LEAST_SEEDS, SEEDS = 40, 600, 1500  # in a round: on each object's worth of surface; and its bounds
RANKS = (0.33, 0.05)  # by area, of the object whose size of segment each round favours
LEAST_ROUNDS, MOST_ROUNDS = 2, 12  # between these, rounds go on while they find a sure pose
A_SEED, TO_SETTLE, TO_VERIFY = 4, 8, 4  # objects that a seed keeps; and poses that a place keeps, in turn
PLACE = 0.35  # diameters between the centres of two poses in one place
WORTH_VERIFYING, SURE = -3.0, 3.0  # log-odds, by the priors of the verdict
MOST_POSES = 24  # of one object

CANDIDATE = np.dtype([("owner", int), ("pose", float, (4, 4)), ("score", float)])
Improver = Callable[[Context, Array], tuple[Array, Array]]


@generator(NUDGED, needs=["shortlisted"])
def common_index(context: Context) -> dict[str, Array]:
    """The object's poses among those that one search of a whole library found."""
    return scored(*within_mask(context, *nudged(context, context.shortlisted)))


@dataclass(frozen=True, eq=False)
class Band:
    members: Array  # their positions in the library, smallest first
    index: Index


class IndexedSearch:
    """The depth sense's `Shortlist`."""

    generator = common_index.name

    def __init__(self, targets: Sequence[Target]) -> None:
        self.diameters = np.array([target.model.diameter for target in targets])
        self.bands: list[Band] = []
        left = np.argsort(self.diameters, kind="stable")
        while len(left):
            members, left = np.split(left, [np.sum(self.diameters[left] < BAND * self.diameters[left[0]])])
            self.bands.append(Band(members, index_of([targets[n] for n in members])))

    def __call__(
        self, contexts: Sequence[Context], known: Sequence[Claim], deadline: float | None
    ) -> dict[int, Array]:
        coarse = [context.narrowed(target=context.target.coarse) for context in contexts]
        found, claims = np.empty(0, CANDIDATE), list(known)
        for turn in range(MOST_ROUNDS):
            fresh = np.concatenate([_drawn(band, coarse, claims, turn) for band in self.bands])
            fresh = self._leading(_unlike(coarse, _improved(coarse, fresh, nudged), found), TO_SETTLE)
            fresh = _improved(coarse, fresh, _judged)
            fresh = _unlike(coarse, fresh[fresh["score"] > WORTH_VERIFYING], found)
            found, sure = np.concatenate((found, fresh)), self._leading(fresh[fresh["score"] > SURE], 1)
            claims += [Claim(coarse[owner], pose, score) for owner, pose, score in sure]
            late = deadline is not None and monotonic() > deadline
            if late or (turn + 1 >= LEAST_ROUNDS and not len(sure)):
                break
        found = self._leading(found, TO_VERIFY)
        owners = dict.fromkeys(found["owner"].tolist())
        return {owner: found["pose"][found["owner"] == owner][:MOST_POSES] for owner in owners}

    def pixels_of(self, claims: Sequence[Claim]) -> Array:
        return mask_of(claims)

    def _leading(self, candidates: Array, most: int) -> Array:
        """Best first, those with fewer than `most` better ones in their place."""
        candidates = _best_first(candidates)
        centres, owners = candidates["pose"][:, :3, 3].copy(), candidates["owner"].copy()
        return candidates[_leaders(centres, owners, PLACE * self.diameters, most)]


@kernel
def _leaders(centres: Array, owners: Array, reaches: Array, most: int) -> Array:
    """One object takes at most two of a place's positions."""
    kept, count = np.empty(len(centres), np.int64), 0
    for n in range(len(centres)):
        better = own = 0
        for k in kept[:count]:
            gap = 0.0
            for axis in range(3):
                gap += (centres[n, axis] - centres[k, axis]) ** 2
            near = gap < min(reaches[owners[n]], reaches[owners[k]]) ** 2
            better, own = better + near, own + (near and owners[k] == owners[n])
        if better < most and own < 2:
            kept[count], count = n, count + 1
    return kept[:count]


def _drawn(band: Band, contexts: Sequence[Context], taken: Sequence[Claim], turn: int) -> Array:
    """One round's candidates. The view is laid out for the band's greatest width, and a smallish outline."""
    by_area = sorted((contexts[n] for n in band.members), key=lambda context: context.target.area)
    widest, smallish = contexts[band.members[-1]], by_area[int(len(by_area) * RANKS[turn % len(RANKS)])]
    mask = ~mask_of(taken) & (True if widest.mask is None else widest.mask) if taken else widest.mask
    view = widest.root.narrowed(model=widest.model, target=smallish.target, priors=widest.priors, mask=mask)
    cells, totals, objects = seeds_of(view)
    if not len(cells):
        return np.empty(0, CANDIDATE)
    seeds = spread_seeds(
        cells,
        totals,
        turn * SEEDS,
        int(np.clip(DENSITY * (objects + 2), min(LEAST_SEEDS, len(cells)), SEEDS)),
    )
    poses, owners, seed_of = proposals(band.index, scene_of(view), seeds, turn)
    candidates = np.empty(len(poses), CANDIDATE)
    candidates["owner"], candidates["pose"] = band.members[owners], poses
    order = np.lexsort((-_improved(contexts, candidates, _glanced)["score"], seed_of))
    bests = np.unique((seed_of * len(contexts) + owners)[order], return_index=True)[1]
    order = order[np.sort(bests)]
    return candidates[order[np.arange(len(order)) - np.searchsorted(seed_of[order], seed_of[order]) < A_SEED]]


def _best_first(candidates: Array) -> Array:
    return candidates[np.argsort(-candidates["score"], kind="stable")]


def _by_owner(candidates: Array) -> list[tuple[int, Array]]:
    """Each object that has candidates, and their positions."""
    order = np.argsort(candidates["owner"], kind="stable")
    owners, starts = np.unique(candidates["owner"][order], return_index=True)
    return list(zip(owners.tolist(), np.split(order, starts[1:]), strict=False))


def _improved(contexts: Sequence[Context], candidates: Array, improve: Improver) -> Array:
    poses, scores = candidates["pose"], candidates["score"]
    for owner, rows in _by_owner(candidates):
        poses[rows], scores[rows] = improve(contexts[owner], poses[rows])
    return candidates


def _glanced(context: Context, poses: Array) -> tuple[Array, Array]:
    scene = scene_of(context)
    scores = scores_of(context.target.aspects, scene, poses, GLANCE, ROUGH_SLACK, scratch_for(scene))
    return poses, np.where(context.admits(poses), scores, -np.inf)


def _judged(context: Context, poses: Array) -> tuple[Array, Array]:
    poses = settled(context, poses)[0]
    first, log_odds = first_look(context, poses)
    return poses, log_odds + corrections(context, poses, first, log_odds)


def _unlike(contexts: Sequence[Context], candidates: Array, earlier: Array) -> Array:
    """Without those that are close to a better pose of their object, or to an `earlier` one."""
    both = np.concatenate((earlier, _best_first(candidates)))
    kept = np.zeros(len(both), bool)
    for owner, rows in _by_owner(both):
        kept[rows[distinct_poses(contexts[owner], both["pose"][rows], len(rows))]] = True
    return both[len(earlier) :][kept[len(earlier) :]]
