"""Frames of our own, for trials that must not touch patient data."""

import random

from PIL import Image, ImageDraw


def drawn_frame(number: int = 0, size: tuple[int, int] = (224, 168)) -> Image.Image:
    """Coloured discs on a gradient. Each number gives another frame."""
    generator = random.Random(number)
    frame = Image.linear_gradient("L").resize(size).convert("RGB")
    for _ in range(3):
        centre = generator.uniform(0, size[0]), generator.uniform(0, size[1])
        ImageDraw.Draw(frame).circle(centre, min(size) / 4, tuple(generator.randbytes(3)))
    return frame
