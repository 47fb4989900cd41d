"""Pictures are set upright and on square pixels, by a stream's own flags and by its mounting."""

import io
from fractions import Fraction
from itertools import product

import av
import numpy as np
import pytest
from av.bitstream import BitStreamFilterContext

from canthus.gallery.media.mounting import Mounting
from canthus.gallery.media.video_frame import Framer

pytestmark = pytest.mark.quick

PICTURE = np.zeros((64, 96, 3), np.uint8)
PICTURE[:32, :32], PICTURE[:32, 64:] = (220, 40, 40), (40, 40, 220)
TURNS = (0, 90, 180, 270)


def encoded(picture, kind="mp4", aspect=None, rewrite=None, **display):
    file = io.BytesIO()
    with av.open(file, "w", kind) as video:
        stream = video.add_stream("libx264", 10, {"preset": "ultrafast", "crf": "10"})
        encoder = stream.codec_context
        encoder.height, encoder.width = picture.shape[:2]
        if aspect:
            encoder.sample_aspect_ratio = aspect
        if display:
            stream.set_display_rotation(**display)
        frames = [av.VideoFrame.from_ndarray(picture, "rgb24") for _ in range(3)]
        packets = [packet for frame in (*frames, None) for packet in stream.encode(frame)]
        if rewrite:
            rewriter = BitStreamFilterContext(rewrite, stream)
            packets = [new for packet in packets for new in rewriter.filter(packet)]
        video.mux(packets)
    return file.getvalue()


def shown(data, mounting=None):
    with av.open(io.BytesIO(data)) as video:
        framer = Framer(video.streams.video[0], mounting)
        frames = [framer.frame(picture, 0) for picture in video.decode(video=0)]
    return [frame.rgb(0, 0, *frame.grey.shape[::-1]) for frame in frames]


def is_like(picture, wanted):
    return picture.shape == wanted.shape and np.abs(picture - wanted.astype(int)).mean() < 4


@pytest.mark.parametrize(("degrees", "hflip"), list(product(TURNS, (False, True))))
def test_each_flagged_orientation_is_followed_and_then_the_mounting(degrees, hflip):
    data = encoded(PICTURE, degrees=degrees, hflip=hflip)
    as_played = np.rot90(PICTURE, degrees // 90)[:, :: -1 if hflip else 1]
    for rotate in TURNS:
        wanted = np.rot90(as_played, -rotate // 90)
        assert is_like(shown(data, Mounting(rotate))[0], wanted), rotate
        assert is_like(Mounting(rotate).apply(as_played.copy()), wanted)


def test_a_mirror_flag_in_the_stream_holds_beyond_the_frame_that_carries_it():
    data = encoded(
        PICTURE, "h264", rewrite="h264_metadata=display_orientation=insert:flip=vertical"
    )
    assert [is_like(picture, PICTURE[::-1]) for picture in shown(data)] == [True] * 3


@pytest.mark.parametrize(
    ("sent", "flags", "mounting", "quarters"),
    [
        (PICTURE[:, ::2], {"aspect": Fraction(2)}, None, 0),
        (PICTURE[:, ::2], {"aspect": Fraction(2), "kind": "mpegts"}, None, 0),
        (PICTURE[::2], {"aspect": Fraction(1, 2)}, None, 0),
        (PICTURE[:, ::2], {}, Mounting(aspect=3 / 2), 0),
        (PICTURE[:, ::2], {"aspect": Fraction(2)}, Mounting(aspect=3 / 2), 0),  # not twice
        (PICTURE, {"aspect": Fraction(2)}, Mounting(aspect=3 / 2), 0),  # a flag that lies
        (PICTURE[:, ::2], {}, Mounting(270, 3 / 2), 1),
        (PICTURE[:, ::2], {"degrees": 90}, Mounting(aspect=2 / 3), 1),
    ],
)
def test_a_squeezed_picture_is_widened_to_square_pixels(sent, flags, mounting, quarters):
    picture = shown(encoded(sent.copy(), **flags), mounting)[0]
    assert is_like(picture, np.rot90(PICTURE, quarters))


def test_a_flag_that_changes_along_the_stream_is_followed():
    joined = encoded(PICTURE, "h264") + encoded(PICTURE[:, ::2].copy(), "h264", Fraction(2))
    assert [is_like(picture, PICTURE) for picture in shown(joined)] == [True] * 6


def test_an_upright_frame_on_square_pixels_is_not_copied():
    with av.open(io.BytesIO(encoded(PICTURE))) as video:
        picture = next(video.decode(video=0))
        frame = Framer(video.streams.video[0], Mounting(aspect=1.505)).frame(picture, 0)
    assert np.shares_memory(frame.grey, np.asarray(picture.planes[0]))
