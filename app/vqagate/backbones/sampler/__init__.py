"""Draws many completions of one prompt. Needs only torch and transformers."""

from vqagate.backbones.sampler.decoder import supports_shared_prefix
from vqagate.backbones.sampler.embedded import sample_after
from vqagate.backbones.sampler.plain import PlainSampler
from vqagate.backbones.sampler.shared_prefix import SharedPrefixSampler
from vqagate.backbones.sampler.tokens import ModelInputs, Sampler, TokenRun

__all__ = [
    "ModelInputs",
    "PlainSampler",
    "Sampler",
    "SharedPrefixSampler",
    "TokenRun",
    "sample_after",
    "supports_shared_prefix",
]
