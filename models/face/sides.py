"""The sides from which a person has been seen. Light to import, for listing people."""

from enum import StrEnum

HALF_TURN_DEG, PROFILE_DEG, ABOVE_DEG = 22.0, 57.0, 12.0
"""As they are estimated, which falls short: a full profile reads as 60 to 80 degrees, and a view
from 30 degrees above as about 18."""


class Side(StrEnum):
    """Left and right are the person's own cheeks."""

    FRONT = "front"
    LEFT = "left"
    RIGHT = "right"
    LEFT_PROFILE = "left_profile"
    RIGHT_PROFILE = "right_profile"
    ABOVE = "above"


def sides_of(yaw_deg: float, above_deg: float = 0.0) -> tuple[Side, ...]:
    """Those that one view shows."""
    side = Side.FRONT
    if abs(yaw_deg) >= PROFILE_DEG:
        side = Side.RIGHT_PROFILE if yaw_deg > 0 else Side.LEFT_PROFILE
    elif abs(yaw_deg) >= HALF_TURN_DEG:
        side = Side.RIGHT if yaw_deg > 0 else Side.LEFT
    return (side, Side.ABOVE) if above_deg >= ABOVE_DEG else (side,)
