"""Locating in many frames, on threads or on any executor."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from operator import length_hint
from typing import Any, NamedTuple

from apercu.errors import InputError
from apercu.geometry.camera import Camera
from apercu.geometry.frame import Frame
from apercu.pose.answers import refocused
from apercu.pose.found import Findings, Found
from apercu.pose.locator import Locator
from apercu.threads import Progress
from apercu.workers import each
from apercu.workflows.batches import many


@dataclass(eq=False, repr=False)
class _Returned(Findings):
    """Findings whose `searches` stayed with the worker. The order of height, which needs them, came along."""

    heights: dict[Found, int] = field(default_factory=dict)

    def topmost_first(self, up: Sequence[float] | None = None) -> list[Found]:
        if up is None and all(found in self.heights for found in self):
            return sorted(self, key=self.heights.__getitem__)
        return super().topmost_first(up)


class _Answer(NamedTuple):
    name: str
    camera: Camera | None  # if its focal length was fitted
    height: int  # its place from the top
    found: Found


@dataclass(frozen=True)
class _Bare:
    """One frame's answers, without the models and the frame, which the caller has."""

    answers: list[_Answer]
    notes: list[str]
    timed_out: bool


def locate_all(
    locator: Locator,
    frames: Iterable[Frame],
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **search: Any,
) -> Iterator[Findings]:
    """`locator.locate(frame, **search)` on each frame, in order. A generator of frames is read as needed."""
    if search.get("previous") is not None:
        raise InputError("tracking takes the frames in turn; give previous= to `locate`, in a loop")
    if isinstance(search.get("objects"), Iterator):
        search["objects"] = list(search["objects"])
    results = located(locator, many(frames, "frames"), search, executor, progress)
    return (findings for _, findings in results)


def located(
    locator: Locator,
    frames: Iterable[Frame],
    search: dict[str, Any],
    executor: Executor | None,
    progress: Progress | None = None,
) -> Iterator[tuple[Frame, Findings]]:
    sent: deque[Frame] = deque()

    def noted(frame: Frame) -> Frame:
        sent.append(frame)
        return frame

    work, total = partial(_bare, locator, search), length_hint(frames)
    for bare in each(
        work, map(noted, frames), executor=executor, progress=progress, stage="locating", total=total
    ):
        frame, findings = sent.popleft(), _Returned(notes=bare.notes, timed_out=bare.timed_out)
        for name, camera, height, found in bare.answers:
            findings.append(replace(found, model=locator.models[name], frame=refocused(frame, camera)))
            findings.heights[findings[-1]] = height
        yield frame, findings


def _bare(locator: Locator, search: dict[str, Any], frame: Frame) -> _Bare:
    findings, nothing = locator.locate(frame, **search), dict[str, Any](model=None, frame=None)
    topmost = findings.topmost_first()
    answers = [
        _Answer(f.name, None if f.frame is frame else f.frame.camera, topmost.index(f), replace(f, **nothing))
        for f in findings
    ]
    return _Bare(answers, findings.notes, findings.timed_out)
