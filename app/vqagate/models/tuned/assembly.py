"""Builds a writing architecture, the same way for training and for serving, and fills in what it learnt."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from vqagate.core.errors import SetupError
from vqagate.models.runtime.installed_code import FROM_DISK
from vqagate.models.runtime.loading import Loader
from vqagate.models.tuned.compact_format_1 import CompactBridge, small_decoder
from vqagate.models.tuned.encoders import FrameEncoder, QuestionEncoder
from vqagate.models.tuned.manifest import TOKENIZER_FILE, Design
from vqagate.models.tuned.network import PrefixNetwork
from vqagate.models.tuned.published import PitVqaBridge, SurgicalGptBridge

EDGE = "<|endoftext|>"
_LORA_RANK, _LORA_ALPHA = 8, 32
_GPT2_LAYERS = ["c_attn", "c_proj"]
# Only the text model is adapted, so the image encoder stays frozen and its work can be kept.
_CHAT_LAYERS = r".*(language|text)_model\..*_attn\.[qkvo]_proj"


def build_network(
    design: Design, frames: FrameEncoder, questions: QuestionEncoder, folder: Path, loader: Loader
) -> PrefixNetwork:
    """Untrained, and in float32. Only what is to be learnt requires gradients."""
    bridge: nn.Module
    if design.language_model is None:
        with reading(folder / TOKENIZER_FILE):
            tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / TOKENIZER_FILE), eos_token=EDGE)
        bridge, decoder = CompactBridge(design.grid, frames.width, questions.width), small_decoder(tokenizer)
    else:
        decoder, tokenizer = _load_gpt2(design.language_model.name, loader)
        if design.architecture == "surgicalgpt":
            bridge = SurgicalGptBridge(design.grid, frames.width, decoder, tokenizer)
        else:
            bridge = PitVqaBridge(design.grid, frames.width, questions.width, decoder.config.hidden_size)
    tokenizer.pad_token, tokenizer.split_special_tokens = tokenizer.eos_token, True
    return PrefixNetwork(bridge, decoder, tokenizer, frames.width).to(loader.device)


def add_lora(model: Any) -> None:
    is_gpt2 = model.config.model_type == "gpt2"
    layers = _GPT2_LAYERS if is_gpt2 else _CHAT_LAYERS
    config = LoraConfig(r=_LORA_RANK, lora_alpha=_LORA_ALPHA, target_modules=layers, fan_in_fan_out=is_gpt2)
    inject_adapter_in_model(config, model)
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data = parameter.data.float()  # small updates would vanish in bfloat16


def merge_lora(model: nn.Module) -> None:
    """Adds each adapter into its layer, so that serving costs what the base model costs."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, LoraLayer):
            # The weight may be a view of its file, and `return_freed_memory` hands those pages back.
            layer.weight.data = layer.weight.data.clone()
            layer.merge()
            model.set_submodule(name, layer.get_base_layer())


def learnt_state(model: nn.Module) -> dict[str, Tensor]:
    """The tensors that training changes, by reference."""
    state: dict[str, Tensor] = {name: each for name, each in model.named_parameters() if each.requires_grad}
    return state | dict(model.named_buffers(recurse=False))


@torch.no_grad()
def restore(model: nn.Module, state: dict[str, Tensor]) -> None:
    """All or nothing: a tensor left at its random start would still give fluent answers."""
    own = learnt_state(model)
    shapes = [{(name, tuple(value.shape)) for name, value in each.items()} for each in (own, state)]
    if different := sorted(shapes[0] ^ shapes[1]):
        raise SetupError(f"The fine-tuned weights do not fit their network, first at {different[0][0]}.")
    for name, value in own.items():
        value.copy_(state[name])


def read_tensors(path: Path) -> dict[str, Tensor]:
    with reading(path):
        return load_file(path)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception:  # the tokenizers library raises no narrower type
        raise SetupError(f"{path} is missing or damaged. Copy the whole folder again.") from None


def _load_gpt2(name: str, loader: Loader) -> tuple[Any, Any]:
    with loader.in_float32().opening(name, AutoModelForCausalLM) as (model, folder):
        if model.config.model_type != "gpt2":
            raise SetupError(f"This architecture needs a GPT-2, and {name} is a {model.config.model_type}.")
        if model.config.activation_function == "gelu_new":
            for block in model.transformer.h:
                block.mlp.act = nn.GELU("tanh")  # the same function, as one kernel
        add_lora(model)
        return model, AutoTokenizer.from_pretrained(folder, **FROM_DISK)
