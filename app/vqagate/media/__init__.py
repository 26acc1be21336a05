"""Bytes to a checked, upright RGB frame."""

from vqagate.media.encoding import as_jpeg, decode_base64
from vqagate.media.frames import FORMATS, open_frame, read_frame

__all__ = ["FORMATS", "as_jpeg", "decode_base64", "open_frame", "read_frame"]
