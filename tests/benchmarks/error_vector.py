"""One error vector of 72 x 50, compiled, beside the plain NumPy statement of it."""

import timeit
from functools import partial

from gallery_rig import report
from rgd_support import plain_error_vector, random_case

from canthus.models.rgd import error_vector

face, model = random_case(0)
compiled_us, plain_us = (
    1000 * min(timeit.repeat(partial(work, face, model), number=1000))
    for work in (error_vector, plain_error_vector)
)
report(
    "one error vector",
    compiled_us=round(compiled_us, 1),
    numpy_us=round(plain_us, 1),
    times=round(plain_us / compiled_us, 1),
)
