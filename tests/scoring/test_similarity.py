import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from vqagate.scoring import rouge_l, similarity_matrix

ORACLE = RougeScorer(["rougeL"], use_stemmer=True)
PIECES = st.sampled_from(
    ["Left", "left-top", "cutting", "cuts", "was", "dying", "skies", "3.5cm", "T2", "it's", "a_b", "forceps"]
) | st.text(string.printable, max_size=8)
ASCII = st.lists(PIECES, max_size=12).map(" ".join) | st.text(st.characters(max_codepoint=127))


@settings(max_examples=500)
@given(ASCII, ASCII)
def test_rouge_l_equals_rouge_score_on_ascii(first, second):
    assert rouge_l(first, second) == pytest.approx(ORACLE.score(first, second)["rougeL"].fmeasure, abs=1e-12)


@given(st.lists(st.sampled_from(["a b", "b a c", "", "c", "!"]), min_size=2, max_size=8))
def test_the_matrix_holds_each_pair_though_texts_repeat(texts):
    expected = [
        [1 if i == j else ORACLE.score(a, b)["rougeL"].fmeasure for j, b in enumerate(texts)]
        for i, a in enumerate(texts)
    ]
    assert similarity_matrix(texts).tolist() == [pytest.approx(row) for row in expected]


@pytest.mark.parametrize(
    ("text", "close"),
    [
        ("抓钳在左上方", "抓钳在右下方"),
        ("зажим слева вверху", "зажим справа вверху"),
        ("الملقط في الأعلى", "الملقط في الأسفل"),
        ("चिमटी ऊपर है", "चिमटी नीचे है"),
        ("คีมอยู่ด้านบน", "คีมอยู่ด้านล่าง"),
        ("겸자는 왼쪽에 있다", "겸자는 오른쪽에 있다"),
    ],
)
def test_other_scripts_are_compared(text, close):
    assert rouge_l(text, text) == 1
    assert 0.5 < rouge_l(text, close) < 1
    assert rouge_l(text, "left") == 0


def test_letter_case_and_composed_forms_do_not_matter():
    assert rouge_l("Vésicule ÜBER", "ve\u0301sicule über") == 1


@pytest.mark.parametrize("wordless", ["", " ", "!!!!", "\u200b", "\u3164"])
def test_wordless_texts_are_not_alike(wordless):
    assert similarity_matrix([wordless, wordless]).tolist() == [[1, 0], [0, 1]]
