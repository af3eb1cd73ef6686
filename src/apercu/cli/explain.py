"""`apercu explain`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from apercu.cli.explain_scenes import add_scene_options, explain_interpreter
from apercu.cli.flags import refuse
from apercu.cli.frame_options import add_frame_options, frame_of, input_files, names_a_frame, search_of
from apercu.cli.outputs import check_output
from apercu.cli.pose_tables import answer_lines, facts_of, print_skills
from apercu.cli.printing import note, print_json, print_table, say
from apercu.cli.progress import progress_bars
from apercu.cli.worker_options import ELSEWHERE, add_worker_options, executor_of
from apercu.errors import InputError

if TYPE_CHECKING:
    from apercu.engine.runner import Search
    from apercu.pose.found import Findings
    from apercu.pose.locator import Locator


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("saved", help="a saved .apercu file")
    parser.add_argument("-o", "--output", metavar="FILE", help="write a report, as one offline .html page")
    parser.add_argument("--data", metavar="FOLDER", help="a BOP folder, whose failures the report shows")
    parser.add_argument("--split", help="of that folder (default: test, or the only one)")
    add_frame_options(parser)
    add_scene_options(parser)
    add_worker_options(parser)


def run(arguments: Namespace) -> None:
    from apercu.archive.document import read_kind
    from apercu.workflows.load import load

    kind, _ = read_kind(arguments.saved)
    if kind not in _OF_KIND:
        cure = "`apercu classify` shows the reasons for a class" if kind == "classifier" else "give a locator"
        raise InputError(f"{arguments.saved}: holds a saved {kind}, which has no recognition graph; {cure}")
    check_output(arguments.output, [arguments.saved, *input_files(arguments)])
    if arguments.output is not None and not arguments.output.lower().endswith((".html", ".htm")):
        raise InputError(f"{arguments.output}: the report is a web page; end the name with .html")
    _OF_KIND[kind](load(arguments.saved), arguments)


def _explain_locator(locator: "Locator", arguments: Namespace) -> None:
    from apercu.engine.account import fates
    from apercu.report.strategy_facts import strategy_lines

    refuse(arguments, ("hypothesis", "toml"), "is for an interpreter, not a locator")
    if not arguments.data:
        refuse(arguments, ELSEWHERE, "is for the frames of --data")
    if (arguments.data and not arguments.output) or (arguments.split and not arguments.data):
        raise InputError("--data and --split choose the failures that a report shows; give --data and -o")
    for name in arguments.objects or ():
        locator.strategy(name)  # refuses an unknown name
    skills = [e.skill() for e in locator.entries if e.name in (arguments.objects or locator.models)]
    frame = frame_of(arguments) if names_a_frame(arguments) else None
    findings = None if frame is None else locator.locate(frame, **search_of(arguments, locator, frame))
    if arguments.output:
        from apercu.workflows.explain import write_report

        options = {"data": arguments.data, "split": arguments.split}
        with executor_of(arguments) as executor, progress_bars() as progress:
            write_report(
                arguments.output,
                locator,
                skills,
                frame,
                findings,
                **options,
                executor=executor,
                progress=progress,
            )
        note(f"Wrote {arguments.output}")
    if arguments.json:
        facts: dict[str, Any] = {"objects": [s.strategy.to_document() | facts_of(s) for s in skills]}
        if findings is not None:
            facts["found"] = [found.to_json() for found in findings]
            facts["searches"] = [
                {
                    "name": search.context.model.name,
                    "trace": [asdict(call) for call in search.bench.trace],
                    "hypotheses": [vars(fate) for fate in fates(search)],
                }
                for search in findings.searches
            ]
        print_json(facts)
        return
    print_skills(skills)
    for skill in skills:
        say()
        say(f"How {skill.subject.model.name} is sought in {skill.subject.sense_name} frames")
        say(*(f"  {line}" for line in strategy_lines(skill)))
    if findings is not None:
        _print_findings(findings)


def _print_search(search: "Search") -> None:
    from apercu.engine.account import fates
    from apercu.report.strategy_facts import FATE_COLUMNS, TRACE_COLUMNS, fate_rows, trace_rows

    say()
    say(f"The search for {search.context.model.name}")
    print_table(TRACE_COLUMNS, trace_rows(search))
    say()
    print_table(FATE_COLUMNS, fate_rows(fates(search)))


def _print_findings(findings: "Findings") -> None:
    for search in findings.searches:
        _print_search(search)
    say()
    say(*answer_lines(findings))
    for number, found in enumerate(findings, 1):
        weights = sorted(found.evidence.weights.items(), key=lambda item: -abs(item[1]))[:6]
        say()
        say(f"#{number} came by {' > '.join(found.evidence.route)}; what weighed most:")
        rows = [
            (f"  {name}", float(found.evidence.measures[name]), f"{weight:+.2f}") for name, weight in weights
        ]
        print_table(["  measure", "value", "log-odds"], rows, digits=3)


# The kind of saved file: how to explain what it holds.
_OF_KIND: dict[str, Callable[[Any, Namespace], None]] = {
    "interpreter": explain_interpreter,
    "locator": _explain_locator,
}
