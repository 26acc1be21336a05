"""The proof that the tree's logits are those of a plain forward pass."""

from unittest import mock

import torch

from vqagate.core.sampling import Sampling
from vqagate.models.sampler.tokens import TokenDrawer, continued, on_device

BRANCHING = Sampling((0.1, *[1.0] * 7), top_k=4, top_p=1.0, max_new_tokens=12, seed=0)


def logits_drawn_from(sample):
    """What `sample()` returns, and for each row the logits behind each of its tokens."""
    seen, draw = {}, TokenDrawer.draw

    def recording(self, logits, step, rows, sources):
        for row, source in zip(rows, sources, strict=True):
            seen.setdefault(self, {}).setdefault(row, []).append(logits[source].float().cpu().clone())
        return draw(self, logits, step, rows, sources)

    with mock.patch.object(TokenDrawer, "draw", recording):
        return sample(), [torch.stack(rows[row]) for rows in seen.values() for row in sorted(rows)]


@torch.inference_mode()
def plain_logits(model, inputs, tokens):
    """One pass without a cache over the prompt and `tokens`: [1 + tokens, vocabulary]."""
    longer = continued(inputs, tokens)
    logits = model(**on_device(longer, model.device, model.dtype), use_cache=False).logits
    return logits[0, -1 - len(tokens) :].float().cpu()


def assert_tree_equals_plain(sampler, inputs, plain, sampling=BRANCHING, tolerance=2e-4):
    """`plain(tokens)` gives the logits that follow the prompt and each of `tokens`."""
    runs, logits = logits_drawn_from(lambda: sampler.sample(inputs, sampling))
    assert len({tuple(run.tokens) for run in runs}) > 2, "The tree must branch for this to prove anything."
    for run, seen in zip(runs, logits, strict=True):
        torch.testing.assert_close(seen, plain(run.tokens[: len(seen) - 1]), atol=tolerance, rtol=0)
    return runs
