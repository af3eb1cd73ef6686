"""Noticing that a model and a scene are in different units."""

from dataclasses import replace
from statistics import median

import numpy as np

from apercu.geometry.cloud import Cloud
from apercu.geometry.frame import Frame
from apercu.pose.found import Findings
from apercu.pose.request import Request

MISTAKES = (10, 25.4, 100, 1000)
# An object's diameter as a share of the scene's width. Outside the first range the unit is worth a test,
# and outside the second nothing can be found.
USUAL, POSSIBLE = (0.06, 0.9), (0.012, 6.0)
LEAST_IN_A_CLOUD = 0.001  # which may be of a whole hall, and still show a small part well
SURE = 0.99
MOST_NAMED = 3  # objects of a large library that are each tested for their impossible size


def _width(frame: Frame) -> float | None:
    """Of the image at its median depth, or of the middle of a cloud, without a far background."""
    if frame.cloud is not None:
        points = frame.cloud.points[:: 1 + len(frame.cloud.points) // 1000]
        points = points[np.isfinite(points).all(1) & points.any(1)]
        if not len(points):
            return None
        ranges = np.linalg.norm(
            points - (0 if frame.cloud.viewpoint is None else frame.cloud.viewpoint), axis=1
        )
        extent = np.ptp(np.quantile(points, [0.1, 0.9], axis=0), axis=0).max()
        return float(min(1.25 * extent, np.median(ranges)))
    if frame.depth is None or frame.camera is None:
        return None
    sample = frame.depth[:: 1 + frame.camera.height // 30, :: 1 + frame.camera.width // 30]
    sample = np.sort(sample[sample > 0])
    return float(sample[len(sample) // 2]) * frame.camera.width / frame.camera.fx if len(sample) else None


def _scaled(frame: Frame, factor: float) -> Frame:
    if frame.cloud is None:
        assert frame.depth is not None
        return Frame(camera=frame.camera, depth=frame.depth * factor, color=frame.color)
    eye = frame.cloud.viewpoint
    return Frame(
        points=Cloud(
            frame.cloud.points * factor, frame.cloud.colors, None, eye if eye is None else eye * factor
        )
    )


def checked_for_scale(request: Request, findings: Findings) -> Findings:
    """Seeks an object of unusual size in the scene rescaled by each likely mistake.

    If it is plainly there, its answers give way to a note. There is also a note for one that is not found and
    could not be, at its size. A large library is tested as a whole, since most of it is always absent.
    """
    width, suspects = _width(request.frame), request.sought
    if not width or findings.timed_out:
        return findings
    if request.shortlist:
        if _is_mistaken(request, findings, width):
            return findings
        found = {each.name for each in findings}
        impossible = [
            s for s in suspects if not _is_possible(request.frame, s.subject.model.diameter / width)
        ]
        suspects = [skill for skill in suspects if skill.name in found or skill in impossible[:MOST_NAMED]]
    for skill in suspects:
        _is_mistaken(replace(request, sought=[skill], shortlist=None), findings, width)
    return findings


def _is_possible(frame: Frame, share: float) -> bool:
    return (POSSIBLE[0] if frame.cloud is None else LEAST_IN_A_CLOUD) <= share <= POSSIBLE[1]


def _is_mistaken(request: Request, findings: Findings, width: float) -> bool:
    """If so, a note takes the place of the answers of all that the request seeks."""
    names = [skill.name for skill in request.sought]
    diameter = median(skill.subject.model.diameter for skill in request.sought)
    best = max((found.confidence for found in findings if found.name in names), default=0.0)
    share = diameter / width
    if USUAL[0] <= share <= USUAL[1] or (best > SURE and POSSIBLE[0] <= share <= POSSIBLE[1]):
        return False
    factors = [f for m in MISTAKES for f in (m, 1 / m) if USUAL[0] <= share / f <= USUAL[1]]
    plain = replace(request, known=[], wanted=1, priors=None, previous=())
    trials = (
        (factor, replace(plain, frame=_scaled(request.frame, factor)).answer())
        for factor in sorted(factors, key=lambda factor: abs(np.log(share / factor / 0.2)))
    )
    # Plain shapes fit something at any scale, so a likely answer yields only to a sure one.
    needed = 0.9 if best < 0.5 and len(names) == 1 else max(best, SURE)
    proven = next((factor for factor, trial in trials if trial and trial[0].confidence > needed), None)
    if proven is None and (best > 0 or _is_possible(request.frame, share)):
        return False
    what = f"'{names[0]}'" if len(names) == 1 else f"the median of the {len(names)} objects"
    sizes = f"{what} is {diameter:.3g} m across and the scene about {width:.3g} m wide"
    times = " or ".join(f"{max(factor, 1 / factor):g}" for factor in ([proven] if proven else factors))
    way = "large" if share > USUAL[1] else "small"
    guess = f": the model {'fits as if' if proven else 'may be'} {times} times too {way}" if times else ""
    findings.notes.append(f"{sizes}{guess}; check the units of the model and of the depth")
    findings[:] = [found for found in findings if found.name not in names]
    return True
