from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from tests.support.paths import MODELS
from vqagate.core.errors import SetupError
from vqagate.models.aligners.pairs import CrossEncoderAligner, EntailmentAligner
from vqagate.models.runtime.files import ModelFiles

QUESTION = "Where is the grasper located?"
TEXTS = ["The grasper is at the top left.", "Bananas are yellow.", "左", ""]
LONG = "The hook dissects the cystic duct, while a grasper holds the gallbladder. " * 22


def classifier(*labels):
    config = SimpleNamespace(id2label=dict(enumerate(labels)), num_labels=len(labels))
    return SimpleNamespace(
        layer_proofs=[],
        model=SimpleNamespace(config=config),
        logits=lambda pairs: np.arange(len(labels), dtype=float)[None],
    )


@torch.inference_mode()
def stock_logits(name, pairs):
    """One pair at a time, through the model as transformers loads it."""
    folder = ModelFiles(MODELS).fetched(name)
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    logits = [model(**tokenizer([a], [b], return_tensors="pt")).logits[0] for a, b in pairs]
    return torch.stack(logits).numpy(), model.config


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (("CONTRADICTION", "NEUTRAL", "ENTAILMENT"), [2, 0, 1]),
        (("contradiction", "entailment", "neutral"), [1, 0, 2]),
    ],
)
def test_nli_labels_are_found_by_name(labels, expected):
    assert EntailmentAligner(classifier(*labels)).logits([("a", "b")]).tolist() == [expected]


@pytest.mark.parametrize("labels", [("entailment", "not_entailment"), ("LABEL_0", "LABEL_1", "LABEL_2")])
def test_a_model_without_both_labels_is_refused(labels):
    with pytest.raises(SetupError, match="contradiction"):
        EntailmentAligner(classifier(*labels))


def test_a_reranker_needs_one_output():
    with pytest.raises(SetupError, match="one output"):
        CrossEncoderAligner(classifier("a", "b"))


@pytest.mark.models
@pytest.mark.parametrize("texts", [TEXTS, [LONG, *TEXTS]], ids=["short", "long"])
def test_the_fast_entailment_model_equals_the_stock_one(real_aligners, cpu_settings, texts):
    pairs = [(QUESTION, text) for text in texts] + [(texts[0], QUESTION)]
    stock, config = stock_logits(cpu_settings.entailment_model, pairs)
    columns = [config.label2id[label] for label in ("entailment", "contradiction", "neutral")]
    np.testing.assert_allclose(real_aligners["entailment"].logits(pairs), stock[:, columns], atol=1e-3)


@pytest.mark.models
def test_the_cross_encoder_gives_the_stock_raw_logit_also_when_a_job_is_split(real_aligners, cpu_settings):
    texts = [*TEXTS * 4, LONG]
    stock, _ = stock_logits(cpu_settings.cross_encoder_model, [(QUESTION, text) for text in texts])
    np.testing.assert_allclose(
        real_aligners["cross_encoder"].relevance(QUESTION, texts), stock[:, 0], atol=1e-3
    )


@pytest.mark.models
def test_the_embedding_aligner_gives_the_cosine(real_aligners, cpu_settings):
    stock = SentenceTransformer(str(ModelFiles(MODELS).fetched(cpu_settings.embedding_model)), device="cpu")
    cosines = stock.similarity(stock.encode([QUESTION]), stock.encode(TEXTS))[0]
    np.testing.assert_allclose(real_aligners["embedding"].relevance(QUESTION, TEXTS), cosines, atol=1e-4)


@pytest.mark.models
def test_a_question_of_many_tokens_never_crowds_the_answers_out(real_aligners):
    question = "Given " + "1, 2, " * 150 + "which organ is this?"
    answers = ["It is the liver.", "It is a kidney."]
    same, other = real_aligners["entailment"].logits(
        [(f"{question} {answers[0]}", f"{question} {each}") for each in answers]
    )
    assert abs(same - other).max() > 0.01
