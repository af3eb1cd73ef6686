"""`apercu classify`."""

from argparse import ArgumentParser, Namespace

from apercu.archive.atomic import replacing
from apercu.cli.outputs import check_outputs
from apercu.cli.printing import print_json, print_table
from apercu.cli.progress import batch_progress
from apercu.cli.shape_tables import COLUMNS, cells, facts_of
from apercu.cli.worker_options import add_worker_options, executor_of
from apercu.errors import InputError

MOST_VIEWS = 16  # browsers drop 3D views beyond this


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("classifier", help="a file saved by `apercu learn shapes`")
    parser.add_argument("shapes", nargs="+", help="meshes, clouds, cylinders as JSON, or folders of them")
    parser.add_argument(
        "--label", metavar="CLASS", help="the class, when it is known and only parts are wanted"
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="write one shape, coloured by part, as .glb or .ply"
    )
    parser.add_argument(
        "--parts", metavar="FILE", help="write one shape's part names, a line for each point or face"
    )
    parser.add_argument("--view", metavar="FILE", help="write 3D views as one offline .html page")
    add_worker_options(parser)


def run(arguments: Namespace) -> None:
    from apercu.io.writers import check_shape_name, write_shape
    from apercu.report import shape_view
    from apercu.workflows.batches import analyze_all
    from apercu.workflows.load import load
    from apercu.workflows.shape_folders import shapes_at

    files = shapes_at(arguments.shapes)
    if (arguments.output or arguments.parts) and len(files) > 1:
        raise InputError(f"--output and --parts write one shape, and {len(files)} were given; give one")
    if arguments.view and len(files) > MOST_VIEWS:
        raise InputError(f"--view shows at most {MOST_VIEWS} shapes, and {len(files)} were given; give fewer")
    check_outputs([arguments.output, arguments.parts, arguments.view], [arguments.classifier, *files])
    if arguments.output:
        check_shape_name(arguments.output)
    classifier, results, viewed = load(arguments.classifier, kind="classifier"), [], []
    with executor_of(arguments) as executor, batch_progress(len(files)) as progress:
        analyses = analyze_all(classifier, files, arguments.label, executor=executor, progress=progress)
        for file, analysis in zip(files, analyses, strict=True):
            results.append({"file": str(file), **facts_of(analysis)})
            viewed += [(str(file), analysis)] if arguments.view else []
    if arguments.output:
        write_shape(arguments.output, shape_view.colored_parts(analysis))
    if arguments.parts:
        with replacing(arguments.parts) as stream:
            stream.write(
                "".join(f"{'-' if name is None else name}\n" for name in analysis.point_parts).encode()
            )
    if arguments.view:
        shape_view.write_analysis_page(arguments.view, "Classified shapes", viewed)
    if arguments.json:
        print_json(results)
    else:
        print_table(["file", *COLUMNS], [[found["file"], *cells(found)] for found in results])
