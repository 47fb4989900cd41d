"""Named arrays as one SQLite value: padding, a line of JSON, then the raw numbers.

An .npz file would do, but takes ten times as long to open, and a gallery opens one per person.
"""

import json
import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # listing people does not wait for NumPy
    from canthus.models.arrays import Arrays

# SQLite keeps up to a page of each row in its tree, and rebalancing leaves stale copies of that
# part, which `secure_delete` misses. The rest lies in overflow pages, which never move and are
# zeroed when freed. A page of padding therefore puts every number where it can be erased.
_PADDING = bytes(4096)


def pack(arrays: Arrays) -> bytes:
    import numpy as np

    values = {name: np.asarray(value) for name, value in arrays.items()}
    if any(value.dtype.kind not in "biufcSU" for value in values.values()):
        raise TypeError("only arrays of numbers or text can be stored")
    header = json.dumps([[name, value.dtype.str, value.shape] for name, value in values.items()])
    return b"".join([_PADDING, header.encode(), b"\n", *(v.tobytes() for v in values.values())])


def unpack(blob: bytes) -> Arrays:
    import numpy as np

    offset = blob.index(b"\n", len(_PADDING)) + 1
    arrays: Arrays = {}
    for name, dtype, shape in json.loads(blob[len(_PADDING) : offset].decode()):
        array = np.frombuffer(blob, dtype, math.prod(shape), offset)
        arrays[name] = array.reshape(shape).copy()  # aligned and writable, as numba likes them
        offset += array.nbytes
    return arrays
