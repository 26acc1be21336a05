"""Whether a served answer is right: the paper's ROUGE-L label, and the clinical one."""

from vqagate.evaluation.labels.clinical import is_clinically_right
from vqagate.evaluation.labels.keys import derive_key
from vqagate.evaluation.labels.vocabulary import Vocabulary

__all__ = ["ROUGE_FLOOR", "Vocabulary", "derive_key", "is_clinically_right"]

# The paper's label: an answer is wrong when its ROUGE-L F1 with the reference is below this.
ROUGE_FLOOR = 0.5
