"""`apercu demo shapes`."""

from argparse import ArgumentParser, Namespace

from apercu.cli.outputs import check_outputs
from apercu.cli.printing import print_json, print_table
from apercu.cli.progress import progress_bars
from apercu.cli.shape_tables import COLUMNS, cells, facts_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--view", metavar="FILE", help="write 3D views as one offline .html page")
    parser.add_argument("-o", "--output", metavar="FILE", help="save the learned classifier")


def run(arguments: Namespace) -> None:
    from apercu.report.shape_view import write_analysis_page
    from apercu.workflows.demo_shapes import demo_shapes

    check_outputs([arguments.view, arguments.output])
    with progress_bars() as progress:
        classifier, scans = demo_shapes(progress=progress)
    if arguments.output:
        classifier.save(arguments.output)
    if arguments.view:
        write_analysis_page(
            arguments.view, "Cut scans, classified", [(f"A {s.truth}", s.analysis) for s in scans]
        )
    results = [{"truth": scan.truth, **facts_of(scan.analysis)} for scan in scans]
    if arguments.json:
        print_json(results)
    else:
        print_table(["cut scan of", *COLUMNS], [[found["truth"], *cells(found)] for found in results])
