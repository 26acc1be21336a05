"""Draws many completions of one prompt. Needs only torch and transformers."""

from vqagate.backbones.sampler.decoder import supports_shared_prefix
from vqagate.backbones.sampler.plain import PlainSampler
from vqagate.backbones.sampler.shared_prefix import SharedPrefixSampler
from vqagate.backbones.sampler.tokens import ModelInputs, Sampler, Script, TokenRun, text_dtype

__all__ = [
    "ModelInputs",
    "PlainSampler",
    "Sampler",
    "Script",
    "SharedPrefixSampler",
    "TokenRun",
    "supports_shared_prefix",
    "text_dtype",
]
