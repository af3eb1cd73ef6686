"""The report on a locator, with its failures found and drawn again."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor

import numpy as np
from PIL import Image

from apercu.archive.atomic import PathLike
from apercu.arrays import Array
from apercu.geometry.frame import Frame
from apercu.geometry.poses import rotation_angle
from apercu.io.units import length_text
from apercu.pose.found import Findings
from apercu.pose.locator import Locator
from apercu.pose.model import Model
from apercu.pose.request import Request
from apercu.pose.skill import Skill
from apercu.report.overlay import draw_overlay
from apercu.report.page import Picture, Section, Table, write_page
from apercu.report.strategy_facts import render_number
from apercu.report.strategy_page import search_section, skill_sections, summary_section
from apercu.threads import Progress
from apercu.workflows.bop_examples import spread, view_name
from apercu.workflows.evaluate import Evaluation, evaluate, frame_for

MAX_RENDERS, MAX_REAL = 4, 12  # failures drawn: for each strategy, and for a data set
_WIDTH = 560  # pixels, so that two stand side by side


def write_report(
    path: PathLike,
    locator: Locator,
    skills: Sequence[Skill],
    frame: Frame | None,
    findings: Findings | None,
    *,
    data: PathLike | None,
    split: str | None,
    executor: Executor | None,
    progress: Progress,
) -> None:
    sections = [summary_section(skills)]
    if data is not None:
        names = list(dict.fromkeys(skill.subject.model.name for skill in skills))
        evaluation = evaluate(locator, data, split=split, objects=names, executor=executor, progress=progress)
        sections.append(_real_failures(locator, evaluation))
    if frame is not None and findings is not None:
        sections.append(search_section(frame, findings))
    for done, skill in enumerate(skills, 1):
        sections += skill_sections(skill, list(_missed_renders(skill)))
        progress("drawing", done, len(skills))
    write_page(path, "How objects are located", sections)


def _failure(frame: Frame, answers: Findings, truths: list[tuple[Model, Array]], caption: str) -> Picture:
    """The caption gives the error, since an outline does not show a half turn."""
    picture = Image.fromarray(draw_overlay(frame, answers, truths))
    picture.thumbnail((_WIDTH, _WIDTH))
    if answers and truths:
        pose = answers[0].camera_from_centred
        poses = np.array([truth @ model.model_from_centred for model, truth in truths])
        gaps = np.linalg.norm(poses[:, :3, 3] - pose[:3, 3], axis=1)
        turn = np.degrees(rotation_angle(pose, poses[gaps.argmin()]))
        caption += f"; {length_text(gaps.min())}, {turn:.0f}° off"
    return Picture(np.asarray(picture), caption)


def _missed_renders(skill: Skill) -> Iterator[Picture]:
    subject, model = skill.subject, skill.subject.model
    numbers = [n for case in skill.strategy.validation.missed if (n := render_number(case)) is not None]
    for number in numbers[:MAX_RENDERS]:
        sighting = subject.sense.rehearse(model, subject.target, number)
        answers = Request(sighting.frame, [skill], wanted=1).answer()
        truths = [(model, pose @ model.centred_from_model) for pose in sighting.poses]
        yield _failure(sighting.frame, answers, truths, sighting.name)


def _real_failures(locator: Locator, evaluation: Evaluation) -> Section:
    failures = [outcome for outcome in evaluation.outcomes if outcome.failed]
    keys = ("instances", "add", "average_recall", "wrong_answers")
    rows = [[name, *map(evaluation.scores(name).get, keys)] for name in evaluation.symmetries]
    blocks = [
        Table(["object", "instances", "ADD(-S) recall", "BOP average recall", "wrong answers"], rows),
        f"{len(failures)} of {len(evaluation.outcomes)} searches failed."
        + " Annotations are outlined in white." * bool(failures),
    ]
    for outcome in spread(failures, MAX_REAL):
        frame = frame_for(locator, outcome.name, outcome.view.frame(), None)
        answers = locator.locate(frame, objects=[outcome.name], max_instances=outcome.instances)
        truths = [(locator.models[outcome.name], pose) for pose in outcome.view.poses[outcome.bop_name]]
        counts = f"{outcome.hits['add']:.0f} of {outcome.instances} found, {outcome.wrong} wrong"
        caption = f"{outcome.name}, {view_name(outcome.view)}: {counts}"
        blocks.append(_failure(frame, answers, truths, caption))
    return Section("On annotated frames", blocks)
