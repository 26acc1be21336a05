"""Decodes all completions together as a tree, so that each distinct prefix is computed once."""

from collections.abc import Collection
from typing import Protocol

import torch
from torch import Tensor

from vqagate.backbones.sampler.tokens import TokenDrawer, TokenRun
from vqagate.records import Sampling


class TreeDecoder(Protocol):
    def grow(self, tokens: list[int], ancestry: Tensor) -> Tensor:
        """Add one level of nodes and return their logits, [nodes, vocabulary].

        `ancestry[i, j]` is true when node j, counted in the order added, is new node i or its ancestor.
        """


def decode_tree(
    decoder: TreeDecoder, logits: Tensor, sampling: Sampling, stop_tokens: Collection[int]
) -> list[TokenRun]:
    """`logits` is [1, vocabulary]: those of the prompt's last token, the root of the tree."""
    drawer = TokenDrawer(sampling)
    runs = [TokenRun() for _ in sampling.temperatures]
    node_of_row = dict.fromkeys(range(len(runs)), 0)  # unfinished rows only
    ancestry = torch.zeros((1, 0), dtype=torch.bool)

    for step in range(sampling.max_new_tokens):
        drawn = drawer.draw(logits, step, list(node_of_row), list(node_of_row.values()))
        children: dict[tuple[int, int], int] = {}  # (parent, token) -> node in the next level
        for (row, parent), token in zip(list(node_of_row.items()), drawn, strict=True):
            runs[row].take(token, stop_tokens)
            if runs[row].cut_off:
                node_of_row[row] = children.setdefault((parent, token), len(children))
            else:
                del node_of_row[row]
        if not children or step + 1 == sampling.max_new_tokens:
            break
        parents = [parent for parent, _ in children]
        ancestry = torch.cat([ancestry[parents], torch.eye(len(children), dtype=torch.bool)], dim=1)
        logits = decoder.grow([token for _, token in children], ancestry)
    return runs
