"""The sections of a locator's report."""

from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from apercu.engine.account import fates
from apercu.geometry.frame import Frame
from apercu.learning.strategy import Strategy
from apercu.pose.found import Findings
from apercu.pose.skill import Skill
from apercu.report import strategy_facts as facts
from apercu.report.graph_drawing import GraphDrawing
from apercu.report.overlay import draw_overlay
from apercu.report.page import Picture, Section, Table

_GREY, _BLUE, _GREEN = "#8c959f", "#0969da", "#1a7f37"


def summary_section(skills: Sequence[Skill]) -> Section:
    about = "Recall is cross-validated: each case was answered by a strategy that had not seen its scene."
    return Section("Summary", [Table(facts.COLUMNS, map(facts.cells, skills)), about, *facts.remarks(skills)])


def search_section(frame: Frame, findings: Findings) -> Section:
    blocks: list[Any] = [Picture(draw_overlay(frame, findings)), *findings.notes]
    for search in findings.searches:
        blocks += [
            f"The search for {search.context.model.name}",
            Table(facts.TRACE_COLUMNS, facts.trace_rows(search)),
            Table(facts.FATE_COLUMNS, facts.fate_rows(fates(search))),
        ]
    return Section("In this frame", blocks)


def skill_sections(skill: Skill, failures: Sequence[Picture]) -> list[Section]:
    title, strategy = f"{skill.subject.model.name} ({skill.subject.sense_name})", skill.strategy
    levels = {name: source.output for name, source in skill.subject.catalog.generators.items()}
    graph = [
        "Routes are tried in order until the verdict is sure. Each box is a generator, with the selector and "
        "the tests that its hypotheses must pass; p is how often a test had that value in training.",
        GraphDrawing(strategy, levels),
    ]
    sections = [
        Section(f"{title}: recognition graph", graph),
        Section(f"{title}: learning", [_trade_off(strategy), *[_curve(strategy)] * bool(strategy.curve)]),
    ]
    about = (
        "These were missed when held out. The planted poses are outlined in white, and the answer is that "
        "of the saved strategy, which has since learned from them."
    )
    return sections + [Section(f"{title}: missed renders", [about, *failures])] * bool(failures)


def _figure(title: str, across: str, goal: float) -> go.Figure:
    figure = go.Figure(layout={"template": "plotly_white", "height": 380, "margin": {"t": 50, "b": 50}})
    figure.update_layout(title=title, xaxis_title=across, yaxis={"title": "recall", "range": [0, 1.05]})
    figure.add_hline(goal, line={"dash": "dot", "color": _GREEN}, annotation={"text": "goal", "x": 0.03})
    return figure


def _trade_off(strategy: Strategy) -> go.Figure:
    validation = strategy.validation
    figure = _figure("Cost against recall", "predicted CPU time (ms)", validation.goal_recall)
    figure.add_scatter(
        x=[1e3 * seconds for seconds, _ in strategy.considered],
        y=[recall for _, recall in strategy.considered],
        mode="markers",
        marker={"color": _GREY},
        name="considered, on training cases",
    )
    low, high = validation.recall_interval
    figure.add_scatter(
        x=[1e3 * validation.seconds],
        y=[validation.recall],
        error_y={"array": [high - validation.recall], "arrayminus": [validation.recall - low]},
        mode="markers",
        marker={"color": _BLUE, "size": 12},
        name="chosen, on held-out cases",
    )
    return figure.update_xaxes(rangemode="tozero")


def _curve(strategy: Strategy) -> go.Figure:
    figure = _figure("Learning curve", "training cases", strategy.validation.goal_recall)
    cases, recalls = zip(*strategy.curve, strict=True)
    figure.add_scatter(
        x=cases,
        y=recalls,
        mode="lines+markers",
        line={"color": _BLUE},
        name="held-out recall",
        showlegend=True,
    )
    return figure.update_xaxes(rangemode="tozero")
