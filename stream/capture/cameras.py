"""A camera as its owner describes it, and its address with and without the password."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self
from urllib.parse import quote, unquote

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from canthus.models.errors import InputError
from canthus.stream.capture.secrets import read_secret

if TYPE_CHECKING:
    from canthus.gallery.media.mounting import Mounting

SCHEMES = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443, "rtmp": 1935, "rtmps": 443}
"""With their default ports."""
MAX_NAME_LENGTH = 100
WIDEST_ASPECT = 4.0
"""A panoramic camera's 32:9 fits."""

# A password may hold any character, so it runs to the last "@", unless that is in a query.
_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*)://"
    r"(?:(?![^/@:]+(?::\d+)?/[^@]*\?)(?P<user>[^:/]*?)(?::(?P<password>.*))?@)?"
    r"(?P<host>\[[0-9a-f:.]+\]|[\w.-]+)(?P<port>:\d+)?(?P<rest>[/?].*)?",
    re.IGNORECASE,
)
_NAMED = re.compile(r"([^=:/\\]+)=(.+)")
_ASPECT = re.compile(r"(\d{1,5}(?:\.\d+)?) *[:/x] *(\d{1,5}(?:\.\d+)?)")
_SIZE = re.compile(r"[1-9]\d{1,3}x[1-9]\d{1,3}")
_DEVICE = re.compile(r"\d+|/dev/.+")
# Not `str.isprintable`, which refuses the joiners that Persian and emoji are written with.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def _printable(name: str) -> str:
    if not name.strip() or UNPRINTABLE.search(name) or len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"give a name of 1 to {MAX_NAME_LENGTH} printable characters")
    return name


def _ratio(aspect: str) -> float:
    sides = _ASPECT.fullmatch(aspect)
    ratio = float(sides[1]) / float(sides[2]) if sides and float(sides[2]) else 0.0
    if not 1 / WIDEST_ASPECT <= ratio <= WIDEST_ASPECT:
        raise ValueError('give the width and the height, such as "16:9" or "4:3"')
    return ratio


def _aspect(aspect: str) -> str:
    _ratio(aspect)
    return aspect


def _unquoted(value: object) -> object:
    """Pydantic takes "90" for any other number, but not for one of a few."""
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _fingerprint(text: str) -> str:
    digits = re.sub(r"[\s:]", "", text)
    if not re.fullmatch("[0-9a-fA-F]{64}", digits):
        raise ValueError("give its SHA-256 fingerprint, or name its file with certificate_file")
    return bytes.fromhex(digits).hex(":").upper()


def _size(size: str) -> str:
    if not _SIZE.fullmatch(size):
        raise ValueError('give the width and the height, such as "1280x720"')
    return size


CameraName = Annotated[str, AfterValidator(_printable)]
_Share = Annotated[float, Field(ge=0, le=1)]
Zone = Annotated[tuple[tuple[_Share, _Share], ...], Field(min_length=3)]
"""A polygon's corners, as shares of the picture's width and height from the top left."""


class Scope(BaseModel):
    """How a camera's picture is set upright, and which of its faces count.

    A face counts if its centre is in a zone to watch and in no other, on the upright picture.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    min_face_px: int = Field(default=0, ge=0, le=10_000)
    """Between the pupils. Smaller faces are never looked at; a larger value saves searching."""
    watch_zones: tuple[Zone, ...] = ()
    """With none, the whole picture is watched."""
    ignore_zones: tuple[Zone, ...] = ()
    require_live: bool = False
    """Whether a face is named only once it has shown that it is no flat picture."""
    rotate: Annotated[Literal[0, 90, 180, 270], BeforeValidator(_unquoted)] = 0
    """Degrees to turn the picture clockwise."""
    aspect: Annotated[str, AfterValidator(_aspect)] | None = None
    """The true shape of a squeezed picture before it is turned, such as "16:9"."""

    @property
    def mounting(self) -> Mounting:
        from canthus.gallery.media.mounting import Mounting  # reading settings loads no OpenCV

        return Mounting(self.rotate, _ratio(self.aspect) if self.aspect else None)


class CameraOptions(Scope):
    """The settings that are no secret, and reach nothing on this host."""

    transport: Literal["auto", "tcp", "udp"] = "auto"
    """Of RTSP. With "auto" it is TCP, which loses nothing, unless the camera offers only UDP."""
    certificate: Annotated[str, AfterValidator(_fingerprint)] | None = None
    """The SHA-256 fingerprint of the one certificate to trust, whatever its names and dates."""
    fps: float | None = Field(default=None, ge=0.5, le=60)
    """Pictures a second to ask for, of a USB camera or an address that gives one at a time."""


class Camera(CameraOptions):
    name: CameraName
    address: str = Field(repr=False)
    """A stream's URL, a USB camera's number or path, or a video file to play over and over."""
    sub_address: str | None = Field(default=None, repr=False)
    """A small second stream of the same view. It shares the login, mounting and certificate."""
    username: str | None = None
    password_env: str | None = None
    password_file: Path | None = None
    stored_password: str | None = Field(default=None, repr=False)
    """Of a camera that was added in the console, which has no variable or file to name."""
    certificate_file: Path | None = None
    """The camera's own certificate, or that of the authority which signed it."""
    size: Annotated[str, AfterValidator(_size)] | None = None
    """The picture to ask a USB camera for, such as "1280x720"."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.password_env and self.password_file:
            raise ValueError("give password_env or password_file, not both")
        if self.certificate and self.certificate_file:
            raise ValueError("give certificate or certificate_file, not both")
        if self.size and not self.is_device:
            raise ValueError("size is for USB cameras; set any other's in the camera itself")
        if self.transport == "udp" and self.scheme != "rtsp":
            raise ValueError("only rtsp:// addresses can use UDP")
        return self

    @classmethod
    def parse(cls, source: str) -> Camera:
        """From a command line's SOURCE or NAME=SOURCE."""
        if not os.path.lexists(source) and (named := _NAMED.fullmatch(source)):
            name, source = named.groups()
        elif url := _URL.fullmatch(source):
            name = url["host"]
        elif source.isdecimal():
            name = f"usb{source}"
        else:
            name = Path(source).stem if os.path.lexists(source) or _is_device(source) else "camera"
        name = UNPRINTABLE.sub("", name).strip()[:MAX_NAME_LENGTH]
        return cls(name=name or "camera", address=source)

    def sub_camera(self) -> Camera | None:
        """The same camera at its `sub_address`, if it has one."""
        if not (address := self.sub_address):
            return None
        main, sub = _URL.fullmatch(self.address), _URL.fullmatch(address)
        if main and sub and main["user"] and not sub["user"] and main["host"] == sub["host"]:
            login = self.address[main.start("user") : main.start("host")]
            address = f"{sub['scheme']}://{login}{address[sub.start('host') :]}"
        return self.model_copy(update={"address": address, "sub_address": None})

    def is_rezoned(self, other: Camera) -> bool:
        """Whether the other differs at most in which faces count, and needs no new connection."""
        keys = ("watch_zones", "ignore_zones", "min_face_px")
        return self.model_copy(update={key: getattr(other, key) for key in keys}) == other

    def check(self) -> None:
        """Raise InputError now for what would fail at every attempt, such as a missing password."""
        for stream in filter(None, (self, self.sub_camera())):
            stream.secret_address()
        self.certificate_bytes()

    def certificate_bytes(self) -> bytes:
        try:
            return self.certificate_file.read_bytes() if self.certificate_file else b""
        except OSError as error:
            fix = f"keep the certificate of camera {self.name} in it"
            raise InputError(self.certificate_file, str(error.strerror).lower(), fix) from None

    @property
    def scheme(self) -> str | None:
        return url["scheme"].lower() if (url := _URL.fullmatch(self.address)) else None

    @property
    def origin(self) -> tuple[str, str, int]:
        """The scheme, host and port of a network camera: where its password is sent."""
        url = _URL.fullmatch(self.address)
        assert url and self.scheme
        port = int(url["port"][1:]) if url["port"] else SCHEMES[self.scheme]
        return self.scheme, url["host"].strip("[]").lower(), port

    @property
    def has_password(self) -> bool:
        named = self.stored_password or self.password_env or self.password_file
        return bool(named or split_login(self.address)[2])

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
            if os.path.isdir(self.address):  # noqa: PTH112
                fix = "give colour or depth frames in a folder to `canthus replay`"
                raise InputError(self.shown, "a folder is no live camera", fix)
            fix = "give an rtsp:// or http:// address, a USB camera's number, or a video file"
            raise InputError(self.shown, "neither a camera's address nor a file", fix)
        if not 0 < self.origin[2] < 1 << 16:
            raise InputError(self.shown, "there is no such port", "give one from 1 to 65535")
        user = quote(self.username or unquote(url["user"] or ""), safe="")
        secret = read_secret(f"camera {self.name}", self.password_env, self.password_file)
        password = quote(secret or self.stored_password or unquote(url["password"] or ""), safe="")
        rest = url["rest"] or ""
        if "{password}" in rest:
            rest, password = rest.replace("{password}", password), ""
        login = f"{user}:{password}@" if user or password else ""
        return f"{self.scheme}://{login}{url['host']}{url['port'] or ''}{rest}"


def split_login(address: str) -> tuple[str, str, str]:
    """The address without the user name and the password before its host, and those two."""
    if not (url := _URL.fullmatch(address)):
        return address, "", ""
    bare = f"{url['scheme']}://{address[url.start('host') :]}"
    return bare, unquote(url["user"] or ""), unquote(url["password"] or "")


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
