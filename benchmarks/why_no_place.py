"""Why `surgicalgpt` and `pitvqa` do not learn where things are: their image side, alone, on that question.

    python benchmarks/why_no_place.py DATA_FOLDER

Each reader gets the frozen patches and the instrument's name, and picks one of the four quadrants. It is
trained on the location rows of four videos, and measured on VID75 after each number of rows shown.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from vqagate.config import wiring
from vqagate.config.loading import load_settings
from vqagate.data.datasets import read_dataset
from vqagate.data.datasets.box_files import read_boxes
from vqagate.data.media import open_frame
from vqagate.models.tuned.encoders import FrameEncoder, Questions
from vqagate.models.tuned.published import PitVqaBridge

ENCODERS = {"google/vit-base-patch16-224": ((11, 18), []), "facebook/dinov2-base": ((12, 21), [8, 10, 12])}
ROWS_SHOWN, BATCH, WIDTH = (480, 960, 1920, 3840), 8, 128


class CrossAttention(nn.Module):
    """`pitvqa`'s own bridge."""

    def __init__(self, grid: tuple[int, int], width: int) -> None:
        super().__init__()
        self.bridge, self.out = PitVqaBridge(grid, width, WIDTH, WIDTH), nn.Linear(WIDTH, 4)

    def forward(self, patches: Tensor, asked: Tensor) -> Tensor:
        questions = Questions([], asked[:, None], torch.ones(len(asked), 1, dtype=torch.bool))
        return self.out(10 * self.bridge(patches, torch.arange(len(asked)), questions).embeddings[:, 0])


class PooledTokens(nn.Module):
    """As `surgicalgpt`: 6 × 6 projected tokens and then the question, with a small transformer for GPT-2."""

    def __init__(self, grid: tuple[int, int], width: int) -> None:
        super().__init__()
        self.grid, self.project, self.out = grid, nn.Linear(width, WIDTH), nn.Linear(WIDTH, 4)
        self.positions = nn.Parameter(0.5 * torch.randn(36, WIDTH))
        layers = (
            nn.TransformerEncoderLayer(WIDTH, 4, 256, batch_first=True, norm_first=True) for _ in range(2)
        )
        self.layers = nn.Sequential(*layers)

    def forward(self, patches: Tensor, asked: Tensor) -> Tensor:
        pooled = nn.functional.adaptive_avg_pool2d(patches.unflatten(1, self.grid).permute(0, 3, 1, 2), 6)
        tokens = self.project(pooled.flatten(2).mT) + self.positions
        return self.out(self.layers(torch.cat([tokens, asked[:, None]], dim=1))[:, -1])


class Attention(nn.Module):
    """As `compact`: the answer can read nothing but where the question's attention falls."""

    def __init__(self, grid: tuple[int, int], width: int) -> None:
        super().__init__()
        self.keys = nn.Linear(width, WIDTH)
        self.places = torch.cartesian_prod(*((torch.arange(size) + 0.5) / size for size in grid))  # y, x
        right, bottom = (self.places[:, axis] > 0.5 for axis in (1, 0))
        self.quadrants = nn.functional.one_hot(2 * right + ~bottom).float()  # in the order of the keys

    def forward(self, patches: Tensor, asked: Tensor) -> Tensor:
        scores = (nn.functional.gelu(self.keys(patches)) @ asked[..., None])[..., 0] / WIDTH**0.5
        self.attention = scores.softmax(dim=1)
        return (self.attention @ self.quadrants + 1e-6).log()

    def missed(self, boxes: Tensor) -> Tensor:
        offsets = (self.places.flip(1) - boxes[:, None, :2] - boxes[:, None, 2:] / 2).abs()
        is_inside = (offsets <= boxes[:, None, 2:] / 2 + 0.02).all(dim=-1)
        return -((self.attention * is_inside).sum(dim=1) + 1e-6).log().mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds cholec-vqa")
    folder = parser.parse_args().data / "cholec-vqa"
    rows = [it for it in read_dataset(folder / "qa.jsonl") if it.type == "location"]
    questions, keys = sorted({it.question for it in rows}), sorted({str(it.key) for it in rows})
    asked = torch.tensor([questions.index(it.question) for it in rows])
    truth = torch.tensor([keys.index(it.key) for it in rows])
    unseen = torch.tensor([it.case == "VID75" for it in rows])
    listed = read_boxes([folder / "frames.jsonl"], {it.image for it in rows})
    boxes = torch.tensor([next(b.box_xywh for b in listed[it.image] if b.name in it.question) for it in rows])
    print(f"{'Rows shown':56}" + "".join(f"{each:7}" for each in ROWS_SHOWN) + "  on its training rows")
    for name, (grid, layers) in ENCODERS.items():
        encoder = FrameEncoder.load(name, replace(wiring.training_loader(load_settings()), fast_paths=False))
        fitted = (encoder.fit(open_frame(it.image), grid) for it in rows)
        patches = torch.cat(
            [encoder.patches([it], layers)[..., -encoder.width :].float().cpu() for it in fitted]
        )
        patches = (patches - patches[~unseen].mean((0, 1))) / patches[~unseen].std((0, 1))
        for build, has_boxes in ((PooledTokens, 0), (CrossAttention, 0), (Attention, 0), (Attention, 1)):
            torch.manual_seed(0)
            reader, names = build(grid, encoder.width), torch.randn(len(questions), WIDTH)[asked]
            optimizer, found = torch.optim.AdamW(reader.parameters(), 5e-4, weight_decay=0.05), []
            for shown in range(BATCH, ROWS_SHOWN[-1] + 1, BATCH):
                batch = torch.multinomial((~unseen).float(), BATCH)
                loss = nn.functional.cross_entropy(reader.train()(patches[batch], names[batch]), truth[batch])
                optimizer.zero_grad()
                (loss + (reader.missed(boxes[batch]) if has_boxes else 0)).backward()
                optimizer.step()
                for part in [unseen] * (shown in ROWS_SHOWN) + [~unseen] * (shown == ROWS_SHOWN[-1]):
                    with torch.no_grad():
                        said = reader.eval()(patches[part], names[part]).argmax(dim=1)
                    found.append((said == truth[part]).float().mean())
            title = build.__name__ + " with boxes" * has_boxes
            print(f"{name:30}{title:26}" + "".join(f"{each:7.2f}" for each in found), flush=True)


if __name__ == "__main__":
    main()
