import pytest

from tests.support.paths import shared_data
from tests.support.studies import read_jsonl
from vqagate.core.errors import DataError
from vqagate.data.datasets.paraphrases import Paraphrases
from vqagate.scoring.tokens import words

EVALUATION, TRAINING = Paraphrases.read(), Paraphrases.read(use="training")


def test_no_evaluation_wording_is_a_training_one_or_a_template():
    def wordings(texts):
        return {tuple(word for word in words(text) if word != "the") for text in texts}

    evaluation = wordings(text for listed in EVALUATION.by_template.values() for text in listed)
    training = wordings(text for listed in TRAINING.by_template.values() for text in listed)
    assert len(evaluation) >= 2 * len(EVALUATION.by_template)
    assert not evaluation & (training | wordings(EVALUATION.by_template))


@pytest.mark.parametrize("name", ["endovis18-text/pairs.jsonl", "cholec-vqa/qa.jsonl"])
def test_every_template_has_paraphrases(name):
    for question in {row["question"] for row in read_jsonl(shared_data(name))}:
        assert min(len(EVALUATION.of(question)), len(TRAINING.of(question))) >= 3, question


@pytest.mark.parametrize(
    "question", ["Where is bipolar_forceps located?", "where is the  bipolar forceps located"]
)
def test_a_paraphrase_keeps_the_tool(question):
    assert "Whereabouts on the screen do I find the bipolar forceps?" in EVALUATION.of(question)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("Where is {tool}?,Find it.,", "line 2: .*same {slots}"),
        ("Where?,Find it.,training\nWhat?,find it,evaluation", "line 3: .*both evaluation and training"),
        ("Where?,Find it.,test", "line 2: use"),
    ],
)
def test_a_bad_paraphrase_is_named(tmp_path, rows, cause):
    (tmp_path / "own.csv").write_text(f"question,paraphrase,use\n{rows}")
    with pytest.raises(DataError, match=cause):
        Paraphrases.read(tmp_path / "own.csv")
