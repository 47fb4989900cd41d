"""What a look loses on the bus."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canthus.stream.messages import REQUESTS, Moment, TellLook

pytestmark = pytest.mark.quick


@given(st.integers(0, 1000), st.sampled_from([0.0, 0.01, 3.0]))
def test_an_error_vector_takes_a_byte_a_value_and_is_off_by_half_a_step_at_most(seed, spread):
    errors = np.random.default_rng(seed).normal(1, spread, (72, 50)).cumsum(axis=1) * bool(spread)
    moment = Moment(media_time=0, time=None, box=(0, 0, 1, 1))
    sent = TellLook(
        track="t", started_s=0, moment=moment, is_real=True, look={}, errors={"p": errors}
    ).encode()
    received = REQUESTS.validate_json(sent).errors["p"]
    assert len(sent) < 1.45 * errors.size
    assert np.abs(received - errors.ravel()).max() <= np.ptp(errors) / 500
