"""Tells at once whether bytes can be an image, for a frame that may never be decoded."""

import io

from PIL import Image

from vqagate.data.media.frames import FORMATS, read_frame


def check_header(data: bytes) -> None:
    """It raises what decoding would, where the first bytes already show the fault."""
    if data[128:132] == b"DICM":
        return
    try:
        Image.open(io.BytesIO(data), formats=FORMATS).close()
    except Exception:
        read_frame(data)
