"""The tree for a prompt that is given as embeddings, as the fine-tuned architectures give it."""

from typing import Any

import torch
from torch import Tensor

from vqagate.backbones.sampler.decoder import Decoder, encode_prefix
from vqagate.backbones.sampler.tokens import TokenRun
from vqagate.backbones.sampler.tree import decode_tree
from vqagate.records import Sampling


@torch.inference_mode()
def sample_after(model: Any, embeddings: Tensor, edge_token: int, sampling: Sampling) -> list[TokenRun]:
    """`embeddings` is [1, slots, width]. `edge_token` opens each completion, and ends it."""
    decoder = Decoder(model, encode_prefix(model, {"inputs_embeds": embeddings}))
    return decode_tree(decoder, decoder.read([edge_token]), sampling, {edge_token})
