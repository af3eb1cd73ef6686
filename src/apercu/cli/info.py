"""`apercu info`."""

from argparse import ArgumentParser, Namespace

from apercu.cli.printing import print_json, print_table, say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", help="a mesh, cloud, image, camera file, saved .apercu file or BOP folder")


def run(arguments: Namespace) -> None:
    from apercu.io.summary import summary

    facts = summary(arguments.file)
    if arguments.json:
        print_json(facts)
    else:
        splits = facts.pop("splits", {})
        print_table(None, [(name.replace("_", " "), value) for name, value in facts.items()], digits=10)
        if splits:
            say()
            rows = [(name, *split.values()) for name, split in splits.items()]
            print_table(["split", *next(iter(splits.values()))], rows)
