"""A camera as its owner describes it, and its address with and without the password."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote, unquote

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from canthus.gallery.media.mounting import MOST_STRETCH, Mounting
from canthus.models.errors import InputError
from canthus.stream.capture.secrets import read_secret

SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps")
MAX_NAME_LENGTH = 100

# A password may hold any character, so it runs to the last "@", unless that is in a query.
_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*)://"
    r"(?:(?![^/@:]+(?::\d+)?/[^@]*\?)(?P<user>[^:/]*?)(?::(?P<password>.*))?@)?"
    r"(?P<host>\[[0-9a-f:.]+\]|[\w.-]+)(?P<port>:\d+)?(?P<rest>[/?].*)?",
    re.IGNORECASE,
)
_NAMED = re.compile(r"([^=:/\\]+)=(.+)")
_ASPECT = re.compile(r"(\d{1,5}(?:\.\d+)?) *[:/x] *(\d{1,5}(?:\.\d+)?)")
_DEVICE = re.compile(r"\d+|/dev/.+")
# Not `str.isprintable`, which refuses the joiners that Persian and emoji are written with.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def _printable(name: str) -> str:
    if not name.strip() or _UNPRINTABLE.search(name) or len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"give a name of 1 to {MAX_NAME_LENGTH} printable characters")
    return name


def _ratio(aspect: str) -> float:
    sides = _ASPECT.fullmatch(aspect)
    ratio = float(sides[1]) / float(sides[2]) if sides and float(sides[2]) else 0.0
    if not 1 / MOST_STRETCH <= ratio <= MOST_STRETCH:
        raise ValueError('give the width and the height, such as "16:9" or "4:3"')
    return ratio


def _aspect(aspect: str) -> str:
    _ratio(aspect)
    return aspect


CameraName = Annotated[str, AfterValidator(_printable)]
_Share = Annotated[float, Field(ge=0, le=1)]
Zone = Annotated[tuple[tuple[_Share, _Share], ...], Field(min_length=3)]
"""A polygon's corners, as shares of the picture's width and height from the top left."""


class Scope(BaseModel):
    """How a camera's picture is set upright, and which of its faces count.

    A face counts if its centre is in a zone to watch and in no other, on the upright picture.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    min_face_px: int = Field(default=0, ge=0)
    """Between the pupils. Smaller faces are never looked at; a larger value saves searching."""
    watch_zones: tuple[Zone, ...] = ()
    """With none, the whole picture is watched."""
    ignore_zones: tuple[Zone, ...] = ()
    require_live: bool = False
    """Whether a face is named only once it has shown that it is no flat picture."""
    rotate: Literal[0, 90, 180, 270] = 0
    """Degrees to turn the picture clockwise."""
    aspect: Annotated[str, AfterValidator(_aspect)] | None = None
    """The true shape of a squeezed picture before it is turned, such as "16:9"."""

    @property
    def mounting(self) -> Mounting:
        return Mounting(self.rotate, _ratio(self.aspect) if self.aspect else None)


class Camera(Scope):
    name: CameraName
    address: str = Field(repr=False)
    """A stream's URL, a USB camera's number or path, or a video file to play over and over."""
    sub_address: str | None = Field(default=None, repr=False)
    """A small second stream of the same view. It shares the login, mounting and certificate."""
    username: str | None = None
    password_env: str | None = None
    password_file: Path | None = None

    @model_validator(mode="after")
    def _one_password(self) -> Self:
        if self.password_env and self.password_file:
            raise ValueError("give password_env or password_file, not both")
        return self

    @classmethod
    def parse(cls, source: str) -> "Camera":
        """From a command line's SOURCE or NAME=SOURCE."""
        if not os.path.lexists(source) and (named := _NAMED.fullmatch(source)):
            name, source = named.groups()
        elif url := _URL.fullmatch(source):
            name = url["host"]
        elif source.isdecimal():
            name = f"usb{source}"
        else:
            name = Path(source).stem if os.path.lexists(source) or _is_device(source) else "camera"
        name = _UNPRINTABLE.sub("", name).strip()[:MAX_NAME_LENGTH]
        return cls(name=name or "camera", address=source)

    def sub_camera(self) -> "Camera | None":
        """The same camera at its `sub_address`, if it has one."""
        if not (address := self.sub_address):
            return None
        main, sub = _URL.fullmatch(self.address), _URL.fullmatch(address)
        if main and sub and main["user"] and not sub["user"] and main["host"] == sub["host"]:
            login = self.address[main.start("user") : main.start("host")]
            address = f"{sub['scheme']}://{login}{address[sub.start('host') :]}"
        return self.model_copy(update={"address": address, "sub_address": None})

    def check(self) -> None:
        """Raise InputError now for what would fail at every attempt, such as a missing password."""
        for stream in filter(None, (self, self.sub_camera())):
            stream.secret_address()

    @property
    def scheme(self) -> str | None:
        return url["scheme"].lower() if (url := _URL.fullmatch(self.address)) else None

    @property
    def is_device(self) -> bool:
        return _is_device(self.address)

    @property
    def is_file(self) -> bool:
        return "://" not in self.address and not self.is_device

    @property
    def shown(self) -> str:
        """The address without its path and query too, since some makers put passwords there."""
        if url := _URL.fullmatch(self.address):
            return f"{url['scheme']}://{url['host']}{url['port'] or ''}"
        harmless = not re.search("[@:?]", self.address) or os.path.lexists(self.address)
        return self.address if harmless else f"camera {self.name}"

    def secret_address(self) -> str:
        """What to open, credentials included. Never log it."""
        url = _URL.fullmatch(self.address)
        if url is None or self.scheme not in SCHEMES:
            if self.is_device:
                return self.address
            if os.path.isfile(self.address):  # noqa: PTH113 (Path raises on some bad addresses)
                return os.fspath(Path(self.address).absolute())
            fix = "give an rtsp:// or http:// address, a USB camera's number, or a video file"
            raise InputError(self.shown, "neither a camera's address nor a file", fix)
        user = quote(self.username or unquote(url["user"] or ""), safe="")
        secret = read_secret(f"camera {self.name}", self.password_env, self.password_file)
        password = quote(secret or unquote(url["password"] or ""), safe="")
        rest = url["rest"] or ""
        if "{password}" in rest:
            rest, password = rest.replace("{password}", password), ""
        login = f"{user}:{password}@" if user or password else ""
        return f"{self.scheme}://{login}{url['host']}{url['port'] or ''}{rest}"


def _is_device(address: str) -> bool:
    return bool(_DEVICE.fullmatch(address))


def with_sources(cameras: Sequence[Camera], sources: Iterable[str]) -> list[Camera]:
    """Add a command line's cameras, numbering any whose name is taken, as a recorder's are."""
    everyone = list(cameras)
    counts = Counter(camera.name for camera in cameras)
    for camera in map(Camera.parse, sources):
        name = camera.name
        while counts[name]:
            counts[camera.name] += 1
            name = f"{camera.name[: MAX_NAME_LENGTH - 4]}-{counts[camera.name]}"
        counts[name] += 1
        everyone.append(camera.model_copy(update={"name": name}))
    return everyone
