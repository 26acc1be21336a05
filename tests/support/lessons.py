"""A toy specialty: a red or a blue disc in one quadrant. Tiny base models can learn it in seconds."""

import random

import torch
import transformers as hf
from PIL import Image, ImageDraw

from tests.support.studies import write_jsonl
from tests.support.tiny_models import STOP, randomized, saved, tokenizer

WHERE, WHICH = "Where is marker located?", "What tools are operating?"
TOOLS = {"red": "hook", "blue": "grasper"}
_SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def disc(side, height, colour, seed=0):
    generator = random.Random(seed)
    image = Image.new("RGB", (96, 64), tuple(generator.randint(90, 130) + more for more in (60, 0, 0)))
    x = (24 if side == "left" else 72) + generator.randint(-6, 6)
    y = (16 if height == "top" else 48) + generator.randint(-3, 3)
    ImageDraw.Draw(image).ellipse((x - 12, y - 12, x + 12, y + 12), fill=colour)
    return image, [(x - 12) / 96, (y - 12) / 64, 24 / 96, 24 / 64]


def discs(folder, frames=48):
    """qa.jsonl and boxes.jsonl, in four cases. Every disc is on the left, but in the last case."""
    rows, boxes = [], []
    for number in range(frames):
        case = number * 4 // frames
        side = "right" if case == 3 and number // 4 % 2 else "left"
        height, colour = ["top", "bottom"][number % 2], list(TOOLS)[number // 2 % 2]
        image, box = disc(side, height, colour, number)
        image.save(folder / f"{number}.png")
        common = {"image": f"{number}.png", "case": f"op{case}"}
        rows += [
            common | {"question": WHERE, "reference": f"marker is at {side} {height}", "type": "location"},
            common | {"question": WHICH, "reference": TOOLS[colour], "type": "tools"},
            common
            | {
                "question": f"Where is {TOOLS[colour]} located?",
                "reference": f"{side} {height}",
                "type": "location",
            },
        ]
        boxes.append(
            common | {"tools": [{"instrument": it, "box_xywh": box} for it in ("marker", TOOLS[colour])]}
        )
    write_jsonl(folder / "boxes.jsonl", boxes)
    return write_jsonl(folder / "qa.jsonl", rows)


def base_models(folder):
    """Tiny stand-ins for each pretrained model, saved under `folder` by these names."""
    torch.manual_seed(0)
    image = {"image_size": 32, "patch_size": 8, **_SIZES}
    gpt2 = hf.GPT2Config(vocab_size=288, n_embd=32, n_layer=2, n_head=2, bos_token_id=STOP, eos_token_id=STOP)
    for name, parts in {
        "dinov2": (hf.Dinov2Model(hf.Dinov2Config(**image)), hf.BitImageProcessor()),
        "vit": (hf.ViTForImageClassification(hf.ViTConfig(**image)), hf.ViTImageProcessor()),
        "text": (randomized(hf.BertModel(hf.BertConfig(vocab_size=288, **_SIZES))), tokenizer()),
        "gpt2": (randomized(hf.GPT2LMHeadModel(gpt2), 0.2), tokenizer()),
    }.items():
        for part in parts:
            part.save_pretrained(folder / name)
    for name in ("qwen2_5_vl", "gemma3", "mllama", "llava"):
        saved(name, folder / name)
    return folder
