"""What a client of the API may say about a camera, and the camera that comes of it.

A client is not the owner of this host. So it names no file, device or environment variable, and
cannot have a stored password sent anywhere but where it went before.
"""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError

from canthus.models.errors import CanthusError
from canthus.stream.capture.cameras import (
    SCHEMES,
    UNPRINTABLE,
    Camera,
    CameraName,
    CameraOptions,
    Zone,
    split_login,
)

ADDRESSES = ("address", "sub_address")
ZONES = ("watch_zones", "ignore_zones")


def _one_line(text: str) -> str:
    if UNPRINTABLE.search(text):
        raise ValueError("it has several lines, or characters that cannot be seen")
    return text


def _network_address(text: str) -> str:
    address = _one_line(text.strip())
    if address and Camera(name="new", address=split_login(address)[0]).scheme not in SCHEMES:
        raise ValueError(
            "give an rtsp://, rtmp:// or http:// address, or a secure one; "
            "USB cameras and video files can be named only in the settings file"
        )
    return address


def _usable_in_a_path(name: str) -> str:
    name = name.strip()
    if name in (".", "..") or name.endswith("/preview"):
        raise ValueError("this name cannot be part of a web address; choose another")
    return name


_Address = Annotated[str, Field(max_length=2000), AfterValidator(_network_address)]
_Line = Annotated[str, Field(max_length=500), AfterValidator(_one_line)]


class CameraChanges(CameraOptions):
    """Only the fields that are given count. A new camera needs its `name` and `address`."""

    name: Annotated[CameraName, AfterValidator(_usable_in_a_path)] | None = None
    address: _Address | None = Field(default=None, repr=False)
    sub_address: _Address | None = Field(default=None, repr=False)
    username: _Line | None = None
    password: _Line | None = Field(default=None, repr=False)
    """Null erases the stored one."""

    def applied_to(self, camera: Camera | None) -> Camera:
        """Raises CanthusError if no camera comes of it."""
        given = self._with_logins_apart()
        if camera:  # zones stay on what they covered
            turn_deg = given.get("rotate", camera.rotate) - camera.rotate
            turned = {key: [_turned(z, turn_deg) for z in getattr(camera, key)] for key in ZONES}
            given = dict(camera) | turned | given
        if missing := [key for key in ("name", "address") if not given.get(key)]:
            raise CanthusError(f"the camera has no {missing[0]}; give one")
        try:
            result = Camera.model_validate(given)
        except ValidationError as error:
            raise CanthusError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        result.check()
        is_kept = camera and camera.stored_password and not self._sets_password()
        if camera and is_kept and not _recipients(result) <= _recipients(camera):
            cause = "the stored password would go to another host, port, path or certificate"
            raise CanthusError(f"{cause}; give the password again")
        return result

    def _sets_password(self) -> bool:
        return "stored_password" in self._with_logins_apart()

    def _with_logins_apart(self) -> dict[str, Any]:
        """The given fields of a Camera. A login in an address counts unless one is given too."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        for key in ADDRESSES:
            if address := given.get(key):
                given[key], *login = split_login(address)
                for part, typed in zip(("username", "password"), login, strict=True):
                    given |= {part: typed} if typed and not given.get(part) else {}
        if "password" in given:
            given["stored_password"] = given.pop("password")
        return {key: None if value == "" else value for key, value in given.items()}


def _recipients(camera: Camera) -> set[object]:
    """Who is trusted with its password. One in a path could be passed on by what is there."""
    return {
        (stream.origin, stream.certificate, "{password}" in stream.address and stream.address)
        for stream in filter(None, (camera, camera.sub_camera()))
    }


def _turned(zone: Zone, clockwise_deg: int) -> Zone:
    for _ in range(clockwise_deg // 90 % 4):
        zone = tuple((round(1 - y, 6), x) for x, y in zone)
    return zone
