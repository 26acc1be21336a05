"""Bytes to a checked, upright RGB frame."""

from vqagate.media.encoding import decode_base64
from vqagate.media.frames import FORMATS, open_frame, read_frame

__all__ = ["FORMATS", "decode_base64", "open_frame", "read_frame"]
