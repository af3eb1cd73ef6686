"""`apercu describe`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apercu.cli.outputs import check_outputs
from apercu.cli.printing import print_json, print_table
from apercu.cli.progress import batch_progress
from apercu.cli.worker_options import add_worker_options, executor_of
from apercu.errors import InputError

if TYPE_CHECKING:
    from apercu.shape.compound import Compound


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shapes", nargs="+", help="meshes, point clouds, or folders of them")
    parser.add_argument("-o", "--output", metavar="FILE", help="write the coloured cylinders as .glb or .ply")
    parser.add_argument("--view", metavar="FILE", help="write a 3D view as one offline .html page")
    add_worker_options(parser)


def run(arguments: Namespace) -> None:
    from apercu.io.writers import check_shape_name, write_shape
    from apercu.report import shape_view
    from apercu.shape.given import Given
    from apercu.workflows.batches import describe_all
    from apercu.workflows.shape_folders import shapes_at

    files = shapes_at(arguments.shapes)
    if (arguments.output or arguments.view) and len(files) > 1:
        raise InputError(f"--output and --view show one shape, and {len(files)} were given; give one")
    check_outputs([arguments.output, arguments.view], files)
    if arguments.output:
        check_shape_name(arguments.output)
    with executor_of(arguments) as executor, batch_progress(len(files)) as progress:
        described = list(zip(files, describe_all(files, executor=executor, progress=progress), strict=True))
    file, cylinders = described[0]
    if arguments.output:
        write_shape(arguments.output, shape_view.colored_cylinders(cylinders))
    if arguments.view:
        shape_view.write_description_page(arguments.view, str(file), Given(file).shape, cylinders)

    is_one = len(files) == 1 and not Path(arguments.shapes[0]).is_dir()
    if arguments.json:
        print_json(_facts(cylinders) if is_one else [{"file": f} | _facts(own) for f, own in described])
    elif is_one:
        print_table(shape_view.CYLINDER_COLUMNS, shape_view.cylinder_rows(cylinders))
    else:
        rows = ([file, *row] for file, own in described for row in shape_view.cylinder_rows(own))
        print_table(["file", *shape_view.CYLINDER_COLUMNS], rows)


def _facts(cylinders: "Compound") -> dict[str, Any]:
    relations = [row._asdict() for row in cylinders.relations()]
    return {"cylinders": cylinders.to_document(), "relations": relations}
