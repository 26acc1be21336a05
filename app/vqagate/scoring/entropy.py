"""Entropy over clusters of answers that mean the same."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

SameMeaning = Callable[[str, Sequence[str]], Sequence[bool]]


def cluster(texts: Sequence[str], same_meaning: SameMeaning) -> list[int]:
    """Each text's cluster: the first whose first member it matches, or a new one.

    Comparing a cluster's first member with all that are left gives the same clusters as taking the
    texts one at a time, and lets the comparisons be batched.
    """
    cluster_of: dict[str, int] = {}
    left = list(dict.fromkeys(texts))
    number = 0
    while left:
        first, *others = left
        matches = same_meaning(first, others) if others else []
        members = [first, *(text for text, match in zip(others, matches, strict=True) if match)]
        cluster_of.update(dict.fromkeys(members, number))
        left = [text for text in others if text not in cluster_of]
        number += 1
    return [cluster_of[text] for text in texts]


def cluster_entropy(clusters: Sequence[int], base: float = math.e) -> float:
    total = len(clusters)
    return sum(size / total * math.log(total / size, base) for size in Counter(clusters).values())
