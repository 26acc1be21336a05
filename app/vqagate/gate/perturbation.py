"""VL-Uncertainty's answers: the frame blurred and the question reworded, five times, each a little more."""

from dataclasses import replace

from PIL.Image import Image
from PIL.ImageFilter import GaussianBlur

from vqagate.records import Backbone, Paraphraser, PerturbedAnswer, Sampling
from vqagate.scoring.tokens import has_words

# (blur radius in pixels, the paraphrase's temperature)
PERTURBATIONS = ((0.6, 0.1), (0.8, 0.2), (1.0, 0.3), (1.2, 0.4), (1.4, 0.5))
_PARAPHRASE_TOKENS = 128


def perturbed_answers(
    backbone: Backbone, paraphraser: Paraphraser, frame: Image, question: str, one_sample: Sampling
) -> tuple[PerturbedAnswer, ...]:
    """A paraphrase that is empty or cut off yields no answer, and the gate scores no short set."""
    temperatures = tuple(temperature for _, temperature in PERTURBATIONS)
    wordings = paraphraser.reword(
        question,
        replace(_reseeded(one_sample, 1), temperatures=temperatures, max_new_tokens=_PARAPHRASE_TOKENS),
    )
    answers = []
    for index, ((radius, _), wording) in enumerate(zip(PERTURBATIONS, wordings, strict=False)):
        if has_words(wording.text) and not wording.cut_off:
            blurred = frame.filter(GaussianBlur(radius))
            drawn = backbone.answer(blurred, wording.text, _reseeded(one_sample, 2 + index))
            answers += [PerturbedAnswer(radius, wording.text, completion.text) for completion in drawn[:1]]
    return tuple(answers)


def _reseeded(sampling: Sampling, offset: int) -> Sampling:
    """With one seed the five answers would share their random numbers, and agree too often."""
    return sampling if sampling.seed is None else replace(sampling, seed=sampling.seed + offset)
