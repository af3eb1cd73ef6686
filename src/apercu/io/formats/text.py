"""Lines of numbers, parsed a block at a time so that no Python runs for each line."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from apercu.arrays import Array
from apercu.errors import InputError

_BLOCK_BYTES = 1 << 20


def plain_text(data: bytes) -> bytes:
    """Text with no byte-order mark, whose every line ends in a line feed."""
    if b"\0" in data.rstrip(b"\0"):
        raise InputError("is not plain text (it is binary, or UTF-16); save it as UTF-8")
    data = data.removeprefix(b"\xef\xbb\xbf").rstrip(b"\0\x1a")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def uncommented(text: bytes) -> bytes:
    """Without what follows a "#". Windows and spreadsheets also spell NaN with one: 1.#QNAN, #N/A."""
    if b"#" not in text:
        return text
    if b"1.#" in text:
        text = re.sub(rb"1\.#(QNAN|SNAN|IND|INF)0*", b"nan", text)
    return re.sub(rb"#.*", b"", re.sub(rb"#(N/A|DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)", b"nan", text))


def quoted(word: bytes) -> str:
    return repr(word.strip()[:40].decode(errors="replace"))


def runs(starts: Array, lengths: Array) -> Array:
    """The indices of several runs, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def whole_numbers(values: Array, name: str) -> Array:
    if values.dtype.kind == "f" and not ((values == np.floor(values)) & (np.abs(values) < 2**53)).all():
        raise InputError(f"has {name} that are not whole numbers; export it again")
    return values.astype(np.int64)


@dataclass(frozen=True)
class Rows:
    """The numbers of a text, end to end, and how many each line has. Blank lines are left out."""

    values: Array
    lengths: Array

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.lengths) - self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def between(self, first: int, last: int) -> "Rows":
        lengths, start = self.lengths[first:last], self.lengths[:first].sum()
        return Rows(self.values[start : start + lengths.sum()], lengths)

    def table(self, width: int, thing: str) -> Array:
        """(n, width): the first numbers of each line."""
        if (self.lengths == width).all():
            return self.values.reshape(len(self), width)
        if self.lengths.min() < width:
            short = int(np.argmax(self.lengths < width))
            raise InputError(
                f"is cut off or damaged ({thing} {short + 1} has {self.lengths[short]} of {width} numbers); "
                "copy or export it again"
            )
        return self.values[self.starts[:, None] + np.arange(width)]


def rows_of(text: bytes) -> Rows:
    """Reads plain text in which blanks part the numbers."""
    values, lengths, start = [np.empty(0)], [np.empty(0, np.int64)], 0
    while start < len(text):
        end = text.find(b"\n", start + _BLOCK_BYTES) + 1 or len(text)
        block, start = text[start:end], end
        letters = np.frombuffer(b" " + block + b"\n", np.uint8)
        blank = letters <= ord(" ")
        words = np.flatnonzero(blank[:-1] & ~blank[1:])
        if len(words):
            counts = np.diff(np.searchsorted(words, np.flatnonzero(letters == ord("\n"))), prepend=0)
            lengths.append(counts[counts > 0])
            values.append(_numbers(block, len(words)))
    return Rows(np.concatenate(values), np.concatenate(lengths))


def _numbers(block: bytes, count: int) -> Array:
    with suppress(ValueError):
        if len(values := np.fromstring(block, sep=" ")) == count:
            return values
    for line in block.splitlines():
        for word in line.split():
            if not is_number(word):
                raise InputError(
                    f"has {quoted(word)} in place of a number, in the line {quoted(line)}; mend it"
                )
    raise InputError("has stray characters among its numbers; export it again")


def is_number(word: bytes | str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
