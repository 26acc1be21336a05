import io

import numpy as np
from PIL import Image, ImageDraw


def scene(size=(320, 240), colour="red"):
    """A disc at the top left of a dark frame, so that any turn or flip shows."""
    image = Image.new("RGB", size, (20, 20, 20))
    width, height = size
    ImageDraw.Draw(image).ellipse((width // 16, height // 16, width * 7 // 16, height * 7 // 16), fill=colour)
    return image


def noise(size=(320, 240), seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(*size[::-1], 3), dtype=np.uint8))


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()
