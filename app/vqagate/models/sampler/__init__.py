"""Draws many completions of one prompt. Needs only torch, transformers and cachetools."""

from vqagate.models.sampler.decoder import supports_shared_prefix
from vqagate.models.sampler.plain import PlainSampler
from vqagate.models.sampler.shared_prefix import SharedPrefixSampler
from vqagate.models.sampler.tokens import ModelInputs, Sampler, Script, TokenRun, text_dtype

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
