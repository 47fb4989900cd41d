"""Every file of a folder that plays is found, whatever its name, and the others are told of."""

import os
import random

import pytest
from PIL import Image
from recorder_support import blank, encoded, put

from canthus.gallery.media.video import Recording
from canthus.models.errors import InputError
from canthus.stream.archive.footage import find_recordings, open_footage

pytestmark = pytest.mark.quick


def found(folder):
    refused = []
    footage = open_footage(find_recordings([folder], refused.append), refused.append)
    return [item.name for item in footage], [error.cause for error in refused]


def animation(path):
    first, *others = (Image.new("RGB", (64, 64), colour) for colour in ("red", "blue", "green"))
    first.save(path, save_all=True, append_images=others)


def test_videos_are_known_by_what_they_hold(tmp_path, caplog):
    videos = {"a.asf": "asf", "b": "mp4", "c.bin": "mpegts", "d.mkv.part": "matroska"}
    for name, container in videos.items():
        put(tmp_path / name, encoded(blank(1), container))
    animation(tmp_path / "e.gif")
    put(tmp_path / "f.tmp", encoded(blank(1))[:-600])
    put(tmp_path / "index.dat", random.Random(0).randbytes(9000))
    put(tmp_path / "notes.txt", b"FFmpeg would play this.\n" * 200)
    put(tmp_path / "list.m3u8", b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\ng.ts\n")
    put(tmp_path / "g.ts", encoded(blank(1), "mpegts"))
    with (tmp_path / "list.m3u8").open("a") as playlist:
        playlist.write("#EXT-X-ENDLIST\n")
    Image.new("RGB", (64, 64)).save(tmp_path / "thumbnail.jpg")
    os.mkfifo(tmp_path / "pipe.mp4")
    (tmp_path / "loop").symlink_to(tmp_path)

    assert found(tmp_path) == (
        [*videos, "e.gif", "g.ts"],
        ["the recording was cut off before its index was written"],
    )
    assert [note.removeprefix(str(tmp_path)) for note in caplog.messages] == [
        "/list.m3u8: a playlist is played only if it is named by itself",
        "/loop: a link to a folder is not followed; name it as well",
        ": passed over as pictures: thumbnail.jpg",
        ": passed over as no videos: index.dat, list.m3u8, notes.txt, pipe.mp4",
    ]


def test_a_folder_of_frames_stays_one(tmp_path, caplog):
    Image.new("RGB", (64, 64)).save(tmp_path / "1.jpg")
    animation(tmp_path / "2.gif")
    assert (found(tmp_path), caplog.messages) == (([tmp_path.name], []), [])


@pytest.mark.parametrize("container", ["mp4", "mov", "3gp"])
@pytest.mark.parametrize("how", ["in the frames", "in the index", "with no size"])
def test_a_file_with_no_index_is_called_cut_off(tmp_path, container, how):
    whole = encoded(blank(3), container)
    frames, index = whole.index(b"mdat"), whole.index(b"moov")
    content = {
        "in the frames": whole[: index - 200],
        "in the index": whole[: index + 300],
        "with no size": whole[: frames - 4] + bytes(4) + whole[frames : index - 4],
    }[how]
    with pytest.raises(InputError, match="cut off before its index was written"):
        list(Recording(put(tmp_path / "door.mp4", content)).frames())


@pytest.mark.parametrize("container", ["matroska", "avi"])
def test_a_file_that_ends_before_its_header_says_is_called_cut_off(tmp_path, container):
    path = put(tmp_path / "door", whole := encoded(blank(8), container))
    with Recording(path) as video:
        cut = next(record.packet.pos for record in video.packets() if record.time_s >= 4)
    path.write_bytes(whole[: cut - 8])
    with pytest.raises(InputError, match=r"cut off at (3\.9|4\.0) s"), Recording(path) as video:
        list(video.frames())
