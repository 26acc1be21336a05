"""High dynamic range and wide gamut (ITU-R BT.2100) to the ordinary video that models were trained on."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

_PQ, _HLG, _BT2020 = 16, 18, 9  # a stream's tags, from ITU-T H.273
_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000  # BT.2408
_GAMMA, _HLG_SYSTEM_GAMMA = 2.4, 1.2
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_KNEE = 0.8  # of white. What is brighter is squeezed into the rest, and not cut off


def needs_mapping(transfer: int, primaries: int) -> bool:
    return transfer in {_PQ, _HLG} or primaries == _BT2020


def to_standard_range(pixels: NDArray[np.uint16], transfer: int, primaries: int) -> NDArray[np.uint8]:
    """`pixels` is [rows, columns, 3], as the stream codes them."""
    light = _light_by_code(transfer)[pixels]
    if transfer == _HLG:
        light *= (_HLG_PEAK_NITS / _WHITE_NITS * (light @ _LUMINANCE) ** (_HLG_SYSTEM_GAMMA - 1))[..., None]
    if primaries == _BT2020:
        light = light @ _TO_BT709.T
    if transfer in {_PQ, _HLG}:
        # By the brightest channel, so that a highlight keeps its hue.
        peak = np.maximum(light.max(axis=2, keepdims=True), _KNEE)
        light *= (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak
    coded: NDArray[np.uint8] = (255 * light.clip(0, 1) ** (1 / _GAMMA)).round().astype(np.uint8)
    return coded


@cache
def _light_by_code(transfer: int) -> NDArray[np.float32]:
    """White is 1. For HLG it is the scene's light, of which the brightest is 1."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
        light = nits / _WHITE_NITS
    elif transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    else:
        light = signal**_GAMMA
    return np.asarray(light, dtype=np.float32)
