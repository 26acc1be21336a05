"""Each model is given a task whose answer is known."""

from dataclasses import replace
from typing import Any

from vqagate.core.backbone import BaseBackbone, Paraphraser
from vqagate.core.errors import ModelError
from vqagate.core.sampling import Sampling
from vqagate.data.media.drawn import drawn_frame
from vqagate.scoring.tokens import has_words

QUESTION = "Which colours does the image show?"
_ASKED = "Where is the needle?"
_RELEVANT, _UNRELATED = "The needle is next to the artery.", "Bananas ripen quickly in summer."
_PREMISE = "The surgeon has closed the wound."
_ENTAILED, _CONTRADICTED = "The surgeon closed the wound.", "The wound has not been closed."
# So hot that even a fine-tuned backbone, which is sure of its few sentences, must vary.
_HOT = Sampling((5.0,) * 8, top_k=50, top_p=1.0, max_new_tokens=8, seed=0, thinking_tokens=0)


def check_backbone(backbone: BaseBackbone, sampling: Sampling) -> str:
    frame = drawn_frame()
    [reply] = backbone.answer(
        frame, backbone.trial_question or QUESTION, replace(sampling, temperatures=(0.0,))
    )
    if not has_words(reply.text):
        raise ModelError("It replies with no words. Check its files, and try VQAGATE_DTYPE=float32.")
    if backbone.sampler_path == "exact":
        return f"It answers, in {backbone.precision}, and gives each answer's exact chance."
    if len({each.text for each in backbone.answer(frame, QUESTION, _HOT)}) < 2:
        raise ModelError("Its samples are all alike, however hot. Try VQAGATE_FAST_PATHS=false.")
    return f"It answers and its samples vary: {backbone.precision}, the {backbone.sampler_path} sampler."


def check_paraphraser(paraphraser: Paraphraser) -> str:
    [wording] = paraphraser.reword(_ASKED, Sampling((0.0,), 1, 1.0, 64))
    if wording.cut_off or not has_words(wording.text):
        raise ModelError("It does not reword a question. Name a chat model in VQAGATE_PARAPHRASER.")
    return "It rewords a question."


def check_aligner(model: Any, role: str) -> str:
    cure = f"Check its files, or name another in VQAGATE_{role.upper()}_MODEL."
    if role == "entailment":
        labels = model.logits([(_PREMISE, _ENTAILED), (_PREMISE, _CONTRADICTED)]).argmax(axis=1)
        if labels.tolist() != [0, 1]:
            raise ModelError(f"It does not tell a plain entailment from a plain contradiction. {cure}")
        return "It tells an entailment from a contradiction."
    relevant, unrelated = model.relevance(_ASKED, [_RELEVANT, _UNRELATED])
    if not relevant > unrelated:
        raise ModelError(f"It does not rank an answer above an unrelated sentence. {cure}")
    return "It ranks an answer above an unrelated sentence."
