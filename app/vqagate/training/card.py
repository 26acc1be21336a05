"""Measures a finished backbone, and writes its card."""

import re
from collections.abc import Iterable
from functools import lru_cache
from statistics import fmean

from vqagate import NOTICE
from vqagate.backbones.tuned.manifest import Accuracy, Manifest
from vqagate.evaluation.datasets import Example
from vqagate.evaluation.labels import Vocabulary, derive_key, is_clinically_right
from vqagate.media import open_frame
from vqagate.records import Backbone, Sampling

CARD_FILE = "README.md"
_GREEDY = Sampling((0.0,), top_k=1, top_p=1, max_new_tokens=64)
_CASES_NAMED = 50


def measure(backbone: Backbone, examples: Iterable[Example]) -> Accuracy:
    vocabulary, frame_at = Vocabulary(), lru_cache(maxsize=1)(open_frame)
    rights: dict[str, list[bool]] = {}
    cases = set()
    for example in examples:
        [answer] = backbone.answer(frame_at(example.image), example.question, _GREEDY)
        key = example.key or derive_key(example.question, example.reference, vocabulary)
        right = is_clinically_right(example.question, answer.text, key, vocabulary)
        rights.setdefault((example.type or "untyped").casefold(), []).append(right)
        cases.add(example.group)
    every = [right for own in rights.values() for right in own]
    by_type = {kind: fmean(rights[kind]) for kind in sorted(rights)}
    return Accuracy(cases=sorted(cases), rows=len(every), overall=fmean(every), by_type=by_type)


def render_card(manifest: Manifest, accuracy: Accuracy) -> str:
    design, cases, training = manifest.design, manifest.cases, manifest.training
    bases = [design.image_encoder, design.question_encoder, design.language_model]
    if cases.held_out:
        standing = "These cases had no part in the training."
    elif set(accuracy.cases) & set(cases.trained):
        standing = "These are other frames of a case that it trained on, so expect much less on a new case."
    else:
        standing = (
            "These cases chose when to stop, so the figure is a little too good. --hold-out avoids that."
        )
    facts = {
        "Data": f"{_code(training['dataset_name'])}, {training['rows']} rows (digest {training['dataset']})",
        "Trained on": _listed(cases.trained),
        "Chose when to stop": _listed(cases.validation),
        "Held out": _listed(cases.held_out),
        "Builds on": _listed([base.name for base in bases if base]),
        "Training": f"{len(manifest.history)} rounds, seed {training['seed']}, "
        f"{'with' if training['paraphrases'] else 'without'} paraphrases, "
        f"{'with' if training['boxes'] else 'without'} boxes",
    }
    lines = [
        f"# A {design.architecture} backbone for vqagate\n\n**{NOTICE}**\n",
        "Serve it with `VQAGATE_BACKBONE` set to this folder. The gate abstains on frames and questions",
        "unlike the training data. That data's licence and privacy rules apply to this folder too.\n",
        *(f"- {name}: {value}" for name, value in facts.items()),
        "\n## Accuracy\n",
        f"**{accuracy.overall:.2f}** by the clinical label, on {accuracy.rows} rows of",
        f"{_listed(accuracy.cases)}. {standing}\n",
        *(f"- {_code(kind)}: {value:.2f}" for kind, value in accuracy.by_type.items()),
    ]
    return "\n".join(lines) + "\n"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _CASES_NAMED} more" if len(names) > _CASES_NAMED else ""
    return ", ".join(map(_code, names[:_CASES_NAMED])) + more or "none"


def _code(text: object) -> str:
    """A name from the user's files stays text in Markdown."""
    return "`" + re.sub(r"[`\s]+", " ", str(text)) + "`"
