"""Where `learn pose` keeps what it has explored, so that an interrupted run resumes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from apercu.cli.printing import note


@contextmanager
def records_for(output: str, kept: str | None) -> Iterator[Path]:
    """The user's folder, or else one beside the output, which goes once the block has ended well."""
    from apercu.pose.record_folder import ENDING

    folder = Path(kept or f"{output}.unfinished")

    def records() -> list[Path]:
        return list(folder.glob(f"*{ENDING}"))

    if records():
        note(f"Using whatever still applies of the exploration in {folder}")
    try:
        yield folder
        # A kill may have left the draft of a record.
        for file in () if kept else [*records(), *folder.glob(".apercu-*.part")]:
            file.unlink()
    except KeyboardInterrupt:
        if records():
            note(f"What was explored is in {folder}; the same command resumes from it")
        raise
    finally:
        if not kept:
            with suppress(OSError):  # it holds records, or was never made
                folder.rmdir()
