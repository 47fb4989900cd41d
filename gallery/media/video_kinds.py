"""What counts as a recording. It stands apart so that reading a photo does not load FFmpeg."""

VIDEO_SUFFIXES = frozenset(
    {".264", ".3gp", ".avi", ".dav", ".flv", ".h264", ".h265", ".m2ts", ".m4v", ".mkv", ".mov"}
    | {".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
    | {".265", ".asf", ".hevc", ".mjpeg", ".mjpg"}
)
FOLDER_FRAME_RATE = 10.0
"""Pictures carry no clock, so a folder of them plays at this many a second."""
