"""`apercu describe`."""

from argparse import ArgumentParser, Namespace

from apercu.cli.outputs import check_output
from apercu.cli.printing import print_json, print_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shape", help="a mesh or a point cloud")
    parser.add_argument("-o", "--output", metavar="FILE", help="write the coloured cylinders as .glb or .ply")
    parser.add_argument("--view", metavar="FILE", help="write a 3D view as one offline .html page")


def run(arguments: Namespace) -> None:
    from apercu.io.writers import check_shape_name, write_shape
    from apercu.report import shape_view
    from apercu.shape.description import described
    from apercu.shape.given import Given

    check_output(arguments.output, [arguments.shape])
    check_output(arguments.view, [arguments.shape, arguments.output])
    if arguments.output:
        check_shape_name(arguments.output)
    given = Given(arguments.shape)
    cylinders = described(given)
    if arguments.output:
        write_shape(arguments.output, shape_view.colored_cylinders(cylinders))
    if arguments.view:
        shape_view.write_description_page(arguments.view, arguments.shape, given.shape, cylinders)
    if arguments.json:
        print_json(
            {
                "cylinders": cylinders.to_document(),
                "relations": [row._asdict() for row in cylinders.relations()],
            }
        )
    else:
        print_table(shape_view.CYLINDER_COLUMNS, shape_view.cylinder_rows(cylinders))
