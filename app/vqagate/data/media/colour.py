"""Any of Pillow's modes to the 8-bit RGB that a viewer would show."""

import numpy as np
from PIL import Image

from vqagate.core.errors import InputError

# Sensors store 10, 12 or 14 bits in a 16-bit file.
_BIT_DEPTHS = (8, 10, 12, 14, 16)


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        # Dropping alpha would show the model pixels that the person cannot see.
        translucent = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size)
        image.paste(translucent, mask=translucent)
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns nearly all of a 16-bit image white."""
    values = np.array(image, dtype=np.float32)
    darkest, brightest = float(values.min()), float(values.max())
    if not np.isfinite([darkest, brightest]).all():
        raise InputError("image_damaged", "The image holds pixel values that are not numbers.")
    if (hidden := image.info.get("transparency")) is not None:
        values[values == hidden] = 0
    whites = [2**bits - 1 for bits in ((1, *_BIT_DEPTHS) if image.mode == "F" else _BIT_DEPTHS)]
    black = min(darkest, 0)
    white = next((white for white in whites if black == 0 and brightest <= white), brightest)
    values -= black
    values *= 255 / max(white - black, 1e-12)
    return Image.fromarray(values.round(out=values).astype(np.uint8))
