"""From guesses to answers: each is fitted, set against its rivals and verified."""

from typing import Any

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.sources import Measure, generator, selector, verifier
from apercu.engine.store import Rows
from apercu.geometry.pose_error import surface_error
from apercu.pose.photo.fitting import UNMISTAKABLE, Fitter, Placed
from apercu.pose.photo.outlines import distinct, outline, overlap
from apercu.pose.photo.picture import zoomed
from apercu.pose.photo.tables import Columns, from_rows

Fit = dict[str, Any]
GUESSES = (4, 8)
PATCHES, QUICK_PATCHES = 120, 40
RIVALS, ROUNDS = 3, 3  # fitted in full in each round
CONTENDERS, TRIES = 5, 18  # fits that get a longer search, and its length
SURE_LIKENESS = 30.0  # from which that search is spared
REPETITIVE = 0.25  # the share of a wire frame that must repeat for a pose to need its lines whatever the look
SAME_POSE = 0.04  # diameters of mean surface distance
SAME_PLACE = 0.4  # of the smaller outline, that two copies of an object do not share

# Neighbouring edges and patches are far from independent, so each ratio counts for a fraction.
BIAS = -6.0
LINES = Measure("line evidence", 0.5, 0.01)
WEAKEST = Measure("weakest direction", 0.5, 0.01)
FRAMED = Measure("part in the photo", 3.0, 0.05)  # a few lines at the photo's edge fit too easily
LIKENESS = Measure("likeness", 0.25, 0.005)
SECOND = Measure("second view's evidence", 0.2, 0.01)
CONTRADICTED = Measure("taken back by the second view", -1.0, 0.0)
MEASURES = LINES, WEAKEST, FRAMED, LIKENESS, SECOND, CONTRADICTED
HOPELESS, TIE = -4.0, 1.2  # log-odds below which a pose is no rival, and by which a rival is favoured


def merit(fit: Fit | Columns) -> Any:
    """The log-odds that the priors give, before rivals are counted."""
    return BIAS + sum(measure.weight * fit[measure.name] for measure in MEASURES)


def _by_look(fitter: Fitter, at: Placed, guess: int, limits: Array) -> Fit:
    """Patches place the object if it looks right, because they are surer than a drawing's lines."""
    likeness = 0.0
    if "look" in fitter.context.offers:
        alike, _, likeness = fitter.on_look(at, PATCHES, limits)
        at = alike if likeness > 0 else at
    unmeasured = dict.fromkeys((measure.name for measure in MEASURES), 0.0)
    return unmeasured | {
        "pose": at.pose,
        "zoom": at.zoom,
        "parents": guess,
        "tries": 0,
        LIKENESS.name: likeness,
    }


def _fit(fitter: Fitter, at: Placed, guess: int, tries: int = 0) -> Fit:
    limits = fitter.limits(at)
    fit: Fit = _by_look(fitter, at, guess, limits) | {"tries": tries}
    lined = fitter.on_lines(Placed(fit["pose"], fit["zoom"]), (3, 2, 1.5, 1.5), limits=limits)[0]
    lined = fitter.jostled(lined, tries) if tries else lined
    lines = fitter.lines(lined, limits=limits)
    fit |= {LINES.name: lines.total, WEAKEST.name: min(lines.weakest - 2, 0.0)}
    if fit[LIKENESS.name] <= 0:
        fit |= {"pose": lined.pose, "zoom": lined.zoom}
    if "second" in fitter.context.offers:
        second, in_sight = fitter.second_lines(lined)
        shortfall = np.clip(in_sight - second / (0.3 * lines.total), 0, 1) if lines.total > 6 else 0.0
        fit |= {SECOND.name: second, CONTRADICTED.name: shortfall * max(merit(fit) - BIAS, 0)}
    return fit | {FRAMED.name: np.log(np.clip(fitter.in_photo(lined) / 0.35, 0.05, 1))}


def _ranked(fitter: Fitter, fits: list[Fit]) -> list[Fit]:
    """Best first. Leaders on lines alone get a longer search, so that each is compared at its best."""
    fits = sorted(fits, key=merit, reverse=True)
    for n, fit in enumerate(fits[:CONTENDERS]):
        if not fit["tries"] and fits[0][LIKENESS.name] <= SURE_LIKENESS and fit[LINES.name] > 0:
            fits[n] = max(
                _fit(fitter, Placed(fit["pose"], fit["zoom"]), fit["parents"], TRIES),
                fit | {"tries": TRIES},
                key=merit,
            )
    return sorted(fits, key=merit, reverse=True)


def _rivals_of(fitter: Fitter, fit: Fit) -> list[Placed]:
    """The best of the poses that lay the wire frame on a repeat of itself."""
    poses, rivals, scores = fit["pose"] @ fitter.target.repeats, [], []
    for pose in poses[fitter.context.admits(poses)]:
        rivals.append(fitter.on_lines(Placed(pose, fit["zoom"]), (9, 6, 4, 2.5, 2), 14.0)[0])
        scores.append(LINES.weight * fitter.lines(rivals[-1], 12.0).total)
    best = np.argsort(np.negative(scores), kind="stable")[: 2 * RIVALS].tolist()
    for n in best if fit[LIKENESS.name] > 0 else ():
        scores[n] += LIKENESS.weight * fitter.on_look(rivals[n], QUICK_PATCHES)[2]
    serious = [n for n in best if scores[n] > 0.35 * (merit(fit) - BIAS) - 4]
    return [rivals[n] for n in sorted(serious, key=lambda n: -scores[n])[:RIVALS]]


def _with_rivals(fitter: Fitter, fits: list[Fit]) -> list[Fit]:
    fits, leader = _ranked(fitter, fits), None
    for _ in range(ROUNDS):
        if fits[0] is leader or merit(fits[0]) < BIAS:
            break
        leader = fits[0]
        fits = _ranked(
            fitter, fits + [_fit(fitter, at, leader["parents"]) for at in _rivals_of(fitter, leader)]
        )
    return fits


@generator("guess", needs=["previous"])
def previous_poses(context: Context) -> Columns:
    """Where the object was, and that pose drawn onto the nearest lines."""
    fitter = Fitter(context)
    given = [Placed(pose, 1.0) for pose in context.previous]
    reaches = ((14, 10, 7, 5, 3.5, 2.5, 2), (5, 3.5, 2.5, 2))
    drawn = [fitter.on_lines(fitter.on_lines(at, reaches[0])[0], reaches[1])[0] for at in given]
    poses, zooms = map(np.array, zip(*given, *drawn, strict=True))
    return {"pose": poses, "zoom": zooms, "score": np.zeros(len(poses))}


@selector("guess", keeps=GUESSES)
def distinct_guesses(context: Context, rows: Rows) -> Array:
    """The best that differ in the photo, with room for two for each tracked pose."""
    return distinct(context, rows["pose"], max(GUESSES[-1], 2 * len(context.previous)))


@generator("pose", inputs=["guess"])
def fit_with_rivals(context: Context, guesses: Rows) -> Columns:
    """Fits each guess, and then the poses a window or a storey off the best, until none of those beats it."""
    fitter, fits = Fitter(context), []
    starts = [Placed(*row) for row in zip(guesses["pose"], guesses["zoom"], strict=True)]
    if "look" in context.offers and "second" not in context.offers and context.target.repeated < REPETITIVE:
        fits = [_by_look(fitter, at, n, fitter.limits(at)) for n, at in enumerate(starts)]
    if not any(fit[LIKENESS.name] > UNMISTAKABLE for fit in fits):  # lines are found only if there is doubt
        fits = _with_rivals(fitter, [_fit(fitter, at, n) for n, at in enumerate(starts)])
    fits = sorted((fit for fit in fits if context.admits(fit["pose"][None])[0]), key=merit, reverse=True)
    return from_rows(fits)


@selector("pose", keeps=(16,))
def best_fits(context: Context, rows: Rows) -> Array:
    """Those with most evidence, before their rivals are counted."""
    return np.arange(len(rows))


@verifier("pose", measures=[LINES, WEAKEST, FRAMED], bias=BIAS, essential=True)
def wire_frame_in_place(context: Context, rows: Rows) -> Array:
    """Whether the model's edges lie on segments more than they would a little to one side."""
    return np.c_[rows[LINES.name], rows[WEAKEST.name], rows[FRAMED.name]]


@verifier("pose", measures=[LIKENESS], needs=["look"], essential=True)
def looks_like_the_examples(context: Context, rows: Rows) -> Array:
    """Whether patches of the look are where the pose puts them."""
    return rows[LIKENESS.name]


@verifier("pose", measures=[SECOND, CONTRADICTED], needs=["second"], essential=True)
def seen_in_the_second_view(context: Context, rows: Rows) -> Array:
    """Whether the other camera sees the edges too, which a picture or a scale model of the object fails."""
    return np.c_[rows[SECOND.name], rows[CONTRADICTED.name]]


@verifier("pose", measures=[Measure("rivals", -1.0, 0.0)], essential=True)
def leads_its_rivals(context: Context, rows: Rows) -> Array:
    """The log of one plus the odds of all the different poses that have been fitted in the same place."""
    model, fitted, losses = context.model, Rows(rows.table, np.arange(rows.table.size)), np.zeros(len(rows))
    merits, poses = merit(rows.table.columns), fitted["pose"]
    serious = np.argsort(-merits, kind="stable")[: (merits > HOPELESS).sum()]
    for place, row in enumerate(rows.ids):
        counted = [row]
        for other in serious if merits[row] > HOPELESS else ():
            apart = surface_error(model.landmarks, poses[counted], poses[other], model.symmetry).min()
            if apart > SAME_POSE * model.diameter and _crowd(context, fitted.take([row, other])):
                counted.append(other)
        losses[place] = np.logaddexp.reduce([0, *(merits[counted[1:]] + TIE)])
    return losses


def _crowd(context: Context, pair: Rows) -> bool:
    outlines = (
        outline(context.model.mesh, zoomed(context.frame.camera, zoom), pose)
        for pose, zoom in zip(pair["pose"], pair["zoom"], strict=True)
    )
    return overlap(*outlines)[0] > SAME_PLACE


def contest(context: Context, rows: Rows, log_odds: Array) -> list[int]:
    """In one place the best fit wins, since an earlier route's pose has not met a later route's rivals."""
    kept: list[int] = []
    for place in np.argsort(-merit(rows.columns()), kind="stable").tolist():
        kept += [] if any(_crowd(context, rows.take([place, other])) for other in kept) else [place]
    return sorted(kept)


SOURCES = (
    previous_poses,
    distinct_guesses,
    fit_with_rivals,
    best_fits,
    wire_frame_in_place,
    looks_like_the_examples,
    seen_in_the_second_view,
    leads_its_rivals,
)
