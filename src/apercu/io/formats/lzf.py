"""Marc Lehmann's LZF, in which PCD files are compressed."""

import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.errors import InputError

_MAX_RATIO = 88  # three bytes stand for 264 at most


def expanded(packed: Array, size: int) -> Array:
    if size <= _MAX_RATIO * len(packed) and _expand(packed, out := np.empty(size, np.uint8)):
        return out
    raise InputError("is damaged (its points do not decompress); copy or export it again")


@kernel
def _expand(packed: Array, out: Array) -> bool:
    """Returns whether `packed` filled `out` exactly."""
    read = written = np.int64(0)
    while read + 1 < len(packed):
        control = np.int64(packed[read])
        read += 1
        if control < 32:  # bytes as they are
            length = control + 1
            if read + length > len(packed) or written + length > len(out):
                return False
            for i in range(length):
                out[written + i] = packed[read + i]
            read += length
        else:  # a repeat of earlier output
            length = (control >> 5) + 2
            if length == 9:
                length += np.int64(packed[read])
                read += 1
            if read >= len(packed):
                return False
            source = written - ((control & 31) << 8) - np.int64(packed[read]) - 1
            read += 1
            if source < 0 or written + length > len(out):
                return False
            for i in range(length):
                out[written + i] = out[source + i]
        written += length
    return read == len(packed) and written == len(out)
