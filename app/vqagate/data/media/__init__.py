"""Bytes to a checked, upright RGB frame."""

from vqagate.data.media.encoding import as_jpeg, decode_base64
from vqagate.data.media.frames import FORMATS, as_frame, open_frame, read_frame

__all__ = ["FORMATS", "as_frame", "as_jpeg", "decode_base64", "open_frame", "read_frame"]
