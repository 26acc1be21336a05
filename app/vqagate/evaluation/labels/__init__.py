"""Whether a served answer is right: the paper's ROUGE-L label, and the clinical one."""

from vqagate.core.language.vocabulary import Vocabulary
from vqagate.evaluation.labels.clinical import is_clinically_right
from vqagate.evaluation.labels.judgement import ROUGE_FLOOR, Label, judge
from vqagate.evaluation.labels.keys import derive_key, plain_text, say_the_same

__all__ = [
    "ROUGE_FLOOR",
    "Label",
    "Vocabulary",
    "derive_key",
    "is_clinically_right",
    "judge",
    "plain_text",
    "say_the_same",
]
