"""A gated answer beside an ungated one on a GPU: Qwen2.5-VL-3B at full size, and exactly 32 tokens.

    PYTHONPATH=app python benchmarks/gpu.py [--rounds 10] [--no-graphs] [--tiny]

It needs only torch and transformers. The weights are random, so no two samples share a prefix and every pair
goes through the aligners, which is the worst case. --tiny only checks the script, and runs on a CPU too.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from typing import Any

import torch
import transformers as hf
from common import seconds, verdict

from vqagate.core.sampling import Sampling
from vqagate.models.sampler import SharedPrefixSampler

TOKENS, SAMPLES, QUESTION_TOKENS, SYSTEM_TOKENS = 32, 20, 12, 30
# The 1,196 image tokens that the gate makes of a 1080p frame, each of 2 × 2 patches.
GRID = (1, 52, 92)
RATIO_TARGET, H100_TARGET = 1.3, 0.5


def qwen(tiny: bool) -> Any:
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
    text = {
        "hidden_size": 2048,
        "intermediate_size": 11008,
        "num_hidden_layers": 36,
        "num_attention_heads": 16,
    }
    vision = {"depth": 32, "hidden_size": 1280, "intermediate_size": 3420, "num_heads": 16}
    if tiny:
        text = {"hidden_size": 256, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
        vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2}
    return hf.Qwen2_5_VLConfig(
        text_config=text | {"vocab_size": 151936, "num_key_value_heads": 2, "rope_parameters": rope},
        vision_config=vision
        | {"out_hidden_size": text["hidden_size"], "fullatt_block_indexes": [7, 15, 23, 31]},
        tie_word_embeddings=True,
    )


def prompt(config: Any) -> dict[str, torch.Tensor]:
    patches = GRID[1] * GRID[2]
    image = [
        config.vision_start_token_id,
        *[config.image_token_id] * (patches // 4),
        config.vision_end_token_id,
    ]
    ids = torch.tensor([[*range(SYSTEM_TOKENS), *image, *range(QUESTION_TOKENS + 5)]])
    return {
        "input_ids": ids,
        "attention_mask": torch.ones_like(ids),
        "mm_token_type_ids": (ids == config.image_token_id).int(),
        "pixel_values": torch.randn(patches, 3 * 2 * 14 * 14),
        "image_grid_thw": torch.tensor([GRID]),
    }


def aligners(device: torch.device, tiny: bool) -> Callable[[], object]:
    """The passes of the default method and policy, in float32: deberta-large-mnli and a 12-layer MiniLM."""
    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    large = {
        "hidden_size": 1024,
        "intermediate_size": 4096,
        "num_hidden_layers": 24,
        "num_attention_heads": 16,
    }
    relative = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_biased_input": False}
    mini = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 12, "num_attention_heads": 12}
    with device:
        config = hf.DebertaConfig(**small if tiny else large, **relative, num_labels=3)
        nli = hf.DebertaForSequenceClassification(config).eval()
        encoder = hf.BertModel(hf.BertConfig(**small if tiny else mini)).eval()

    def tokens(texts: int, length: int) -> torch.Tensor:
        return torch.randint(1, 1000, (texts, length)).to(device)

    return lambda: [
        nli(tokens(2 * SAMPLES, QUESTION_TOKENS + TOKENS + 3)).logits.cpu(),
        encoder(tokens(2, TOKENS)).last_hidden_state.cpu(),
        nli(tokens(SAMPLES, QUESTION_TOKENS + 2 * TOKENS + 3)).logits.cpu(),
    ]


@torch.inference_mode()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--no-graphs", action="store_true")
    parser.add_argument("--tiny", action="store_true")
    arguments = parser.parse_args()
    if not (torch.cuda.is_available() or arguments.tiny):
        sys.exit("This needs a CUDA device.")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    with device:
        model = hf.AutoModelForImageTextToText.from_config(qwen(arguments.tiny), dtype=torch.bfloat16).eval()
    model.generation_config = hf.GenerationConfig(pad_token_id=0)  # no end token, so every answer runs on
    inputs, align = prompt(model.config), aligners(device, arguments.tiny)
    sampler = SharedPrefixSampler(model, (), fixed_shapes=not arguments.no_graphs)
    sampling = Sampling((0.1, *[1.0] * SAMPLES), 50, 0.9, TOKENS)

    def ungated() -> None:
        on_device = {name: value.to(device) for name, value in inputs.items()}
        tokens = model.generate(
            **on_device, do_sample=True, temperature=0.1, top_k=50, top_p=0.9, max_new_tokens=TOKENS
        )
        assert tokens.cpu().shape[1] == inputs["input_ids"].shape[1] + TOKENS

    def sample() -> None:
        assert {len(run.tokens) for run in sampler.sample(inputs, sampling)} == {TOKENS}

    # Each way ends by copying its result to the CPU, so the clock has waited for the GPU.
    rounds = [[seconds(way) for way in (ungated, sample, align)] for _ in range(2 + arguments.rounds)][2:]
    plain, sampled, aligned = map(statistics.median, zip(*rounds, strict=True))
    gated = statistics.median(sum(each[1:]) for each in rounds)
    name = torch.cuda.get_device_name() if device.type == "cuda" else "a CPU"
    graphs = bool(sampler.shapes) and all(each.replays_a_graph for each in sampler.shapes.kept.values())
    print(f"{name}; torch {torch.__version__}, transformers {hf.__version__}; CUDA graphs in use: {graphs}")
    print(f"Median ungated {plain:.3f} s; gated {gated:.3f} (sampling {sampled:.3f}, aligners {aligned:.3f})")
    if arguments.tiny:
        return 0
    print(f"Peak memory {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
    checks = {f"Gated / ungated {gated / plain:.2f}, at most {RATIO_TARGET}": gated <= RATIO_TARGET * plain}
    if "H100" in name:
        checks[f"Under {H100_TARGET} s"] = gated < H100_TARGET
    for check, met in checks.items():
        print(f"{check}: {verdict(met)}")
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
