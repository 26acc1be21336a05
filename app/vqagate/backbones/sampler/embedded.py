"""The tree for a prompt that is given as embeddings, as the fine-tuned architectures give it."""

from typing import Any

import torch
from torch import Tensor

from vqagate.backbones.sampler.decoder import Decoder, read_prompt
from vqagate.backbones.sampler.prefix import encode_prefix
from vqagate.backbones.sampler.tokens import TokenRun
from vqagate.backbones.sampler.tree import decode_trees, only_runs
from vqagate.records import Sampling


@torch.inference_mode()
def sample_after(model: Any, embeddings: Tensor, edge_token: int, sampling: Sampling) -> list[TokenRun]:
    """`embeddings` is [1, slots, width]. `edge_token` opens each completion, and ends it."""
    prompt, logits = read_prompt(model, encode_prefix(model, {"inputs_embeds": embeddings}), [edge_token])
    return only_runs(decode_trees(Decoder(model, [prompt]), logits, [sampling], {edge_token}))
