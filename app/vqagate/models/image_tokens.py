"""Keeps a frame within a number of image tokens. Left to itself, Qwen3-VL makes 8,000 of a 4K frame."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from cachetools import LRUCache
from PIL import Image

from vqagate.limits import MIN_IMAGE_SIDE
from vqagate.models.sampler import ModelInputs

_SIZES_KEPT = 64
_SHRINK = 0.85  # of each side, at each try

Size = tuple[int, int]


class ImageTokenLimit:
    """An architecture that needs more even for its smallest input gets that, since none can do with less."""

    def __init__(self, processor: Any, most: int) -> None:
        self._image_token = processor.image_token_ids[0]
        self.most, self._fitted = most, LRUCache[Size, Size](_SIZES_KEPT)
        self.has_cut = _lower_budget(processor, most)  # whether any frame so far has felt the limit

    def inputs(self, frame: Image.Image, process: Callable[[Image.Image], ModelInputs]) -> ModelInputs:
        """`process(frame)`, of a smaller frame if the processor has no budget of its own to keep to."""
        if frame.size not in self._fitted:
            if (count := self.count(inputs := process(frame))) <= self.most:
                return inputs
            self._fitted[frame.size] = self._size_that_fits(frame.size, count, process)
        size = self._fitted[frame.size]
        self.has_cut |= size != frame.size
        return process(frame.resize(size, Image.Resampling.BICUBIC))

    def count(self, inputs: ModelInputs) -> int:
        return inputs["input_ids"][0].tolist().count(self._image_token)

    def _size_that_fits(self, size: Size, count: int, process: Callable[[Image.Image], ModelInputs]) -> Size:
        """The largest that fits, or else the largest of those with the fewest tokens."""
        counts = {size: count}
        for smaller in _ever_smaller(size):
            counts[smaller] = self.count(process(Image.new("RGB", smaller)))
            if counts[smaller] <= self.most:
                break
        return min(counts, key=counts.__getitem__)


def _ever_smaller(size: Size) -> Iterator[Size]:
    scale = 1.0
    while max(size) * scale > MIN_IMAGE_SIDE:
        scale *= _SHRINK
        width, height = (max(MIN_IMAGE_SIDE, round(side * scale)) for side in size)
        yield width, height


def _lower_budget(processor: Any, most: int) -> bool:
    """Whether it had to. These processors resize a frame themselves, and most of them enlarge a small one."""
    images, edges = processor.image_processor, {}
    if hasattr(images, "max_patches") and hasattr(processor, "image_seq_length"):
        # InternVL adds a thumbnail to its tiles.
        usual = images.max_patches
        images.max_patches = min(usual, max(1, most // processor.image_seq_length - 1))
        return bool(images.max_patches < usual)
    if getattr(images, "do_image_splitting", False) and hasattr(processor, "image_seq_len"):
        if tile := getattr(images, "max_image_size", {}).get("longest_edge"):
            # So does SmolVLM, to a square of tiles.
            edges = {"longest_edge": tile * math.isqrt(max(1, most // processor.image_seq_len - 1))}
    elif hasattr(images, "merge_size") and images.size.get("shortest_edge"):
        # The Qwen family's two edges are numbers of pixels.
        pixels = most * (images.patch_size * images.merge_size) ** 2
        edges = {"shortest_edge": pixels, "longest_edge": pixels}
    lowered = {name: edge for name, edge in edges.items() if edge < images.size[name]}
    for name, edge in lowered.items():
        images.size[name] = edge
    return bool(lowered)
