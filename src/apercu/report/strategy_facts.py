"""Strategies and searches in few words, for the terminal and for the report."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from apercu.engine.account import Fate, graph_lines
from apercu.engine.runner import Search
from apercu.io.units import length_text
from apercu.learning.validation import some_of
from apercu.pose.skill import Skill

COLUMNS = ("object", "input", "size", "symmetry", "goal", "recall (95%)", "wrong", "time", "estimated on")
TRACE_COLUMNS = ("source", "calls", "rows in", "rows out", "CPU (ms)")
FATE_COLUMNS = ("level", "made by", "count", "fate", "why")


def cells(skill: Skill) -> list[str]:
    model, validation = skill.subject.model, skill.strategy.validation
    counts = {"real frames": validation.real_cases, "renders": validation.rendered_cases}
    return [
        model.name,
        skill.subject.sense_name,
        length_text(model.diameter),
        str(model.symmetry),
        f"{validation.goal_recall:g} met"
        if validation.met
        else f"{' and '.join(validation.shortfalls)} NOT MET",
        validation.recall_text,
        f"{validation.wrong:.2f}",
        f"{1e3 * validation.seconds:.1f} ms",
        " + ".join(f"{count} {kind}" for kind, count in counts.items() if count),
    ]


def remarks(skills: Sequence[Skill]) -> Iterator[str]:
    for skill in skills:
        name = f"{skill.subject.model.name} ({skill.subject.sense_name})"
        validation = skill.strategy.validation
        if validation.wrong > validation.goal_wrong:
            yield f"{name} was wrong in {validation.wrong:.1%} of cases, over {validation.goal_wrong:.1%}"
        if validation.missed:
            yield f"{name} was missed in {some_of(validation.missed)}"
        if doubtful := [case for case in validation.unreached if render_number(case) is None]:
            yield f"No source reached {name} in {some_of(doubtful)}; check those annotations"
    if any(not skill.strategy.validation.real_cases for skill in skills):
        yield "Estimates from renders alone may not hold for your sensor; annotated frames give real ones."


def render_number(case: str) -> int | None:
    """What `Sense.rehearse` takes to make a training case again, if it was made up."""
    word, _, number = case.rpartition(" ")
    return int(number) if word == "render" and number.isdecimal() else None


def strategy_lines(skill: Skill) -> list[str]:
    return list(graph_lines(skill.strategy.graph, skill.strategy.prices, skill.strategy.ends))


def trace_rows(search: Search) -> list[list[Any]]:
    """A row for each source, in the order of its first call."""
    totals: dict[str, Any] = {}
    for call in search.bench.trace:
        totals[call.source] = totals.get(call.source, 0) + np.array(
            [1, call.rows_in, call.rows_out, call.seconds]
        )
    return [[name, *map(int, sums[:3]), round(1e3 * sums[3], 2)] for name, sums in totals.items()]


def fate_rows(fates: Sequence[Fate]) -> list[list[Any]]:
    """Hypotheses that ended alike share a row. Those that were accepted each have their own."""
    counts = Counter((fate.level, fate.source, fate.kept, _in_general(fate)) for fate in fates)
    levels = list(dict.fromkeys(fate.level for fate in fates))
    ordered = sorted(counts.items(), key=lambda item: (levels.index(item[0][0]), not item[0][2]))
    return [
        [level, source, n, "kept" if kept else "dropped", why] for (level, source, kept, why), n in ordered
    ]


def _in_general(fate: Fate) -> str:
    """A reason without the row's own value."""
    if fate.kept:
        return fate.reason
    return re.sub(
        r"^confidence [\d.]+(, but)? ",
        lambda own: "" if own[1] else "confidence ",
        re.sub(r" is [-\w.+]+, ", " is ", fate.reason),
    )
