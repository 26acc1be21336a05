"""How English samples stand to the served answer. Words settle the plain cases, and inference the rest."""

from collections.abc import Mapping, Sequence

from vqagate.core.aligners import TextPair
from vqagate.signals.guard.comparison import Pair
from vqagate.signals.guard.findings import DIFFERENT, Relation
from vqagate.signals.guard.models import CLOSE, SURE, Inference, Models
from vqagate.signals.guard.question import Question
from vqagate.signals.guard.statement import Statement, Term
from vqagate.signals.guard.subject import is_about_something_else
from vqagate.signals.guard.verdicts import verdicts

# A bare "yes" supports "yes, and …" only when this share of the samples backs the rest of it.
_DETAILS_BACKED = 0.2
_UNLIKELY = 0.5
_RELATED = 0.55  # a cosine
INFERRED_CONFLICT_COST, VAGUENESS_COST, REWORDING_COST = 0.7, 0.25, 0.03


def relate(
    question: Question, answer: Statement, counts: Mapping[str, int], models: Models
) -> dict[str, Relation]:
    """`counts` holds each distinct sample, and how often it was drawn."""
    pairs = [Pair(question, answer, Statement(text)) for text in counts]
    said: list[bool | None] = [None] * (1 + len(pairs))
    if question.kind == "yes_no":
        said = verdicts(question, [answer, *(pair.sample for pair in pairs)], models)
    relations, bare_verdicts = {}, []
    for pair, own in zip(pairs, said[1:], strict=True):
        if relation := pair.by_words(said[0], own):
            relations[pair.sample.text] = relation
        elif (
            own is not None and own == said[0] and (not pair.extra or pair.sample.tokens[0] in {"yes", "no"})
        ):
            bare_verdicts.append(pair.sample.text)
    relations |= _by_inference([pair for pair in pairs if pair.sample.text not in relations], models)

    backed = sum(counts[text] for text, relation in relations.items() if relation.stance == "agrees")
    silent = {pair.sample.text for pair in pairs if not pair.extra}
    if backed >= _DETAILS_BACKED * sum(counts.values()):
        relations |= {
            text: Relation("agrees", REWORDING_COST)
            for text, relation in relations.items()
            if text in bare_verdicts and (relation.stance == "differs" or text in silent)
        }
    # "Yes, the bile duct is clipped" has every word of "Yes", and says nothing of the cystic duct.
    return relations | {
        pair.sample.text: DIFFERENT
        for pair in pairs
        if pair.extra
        and relations[pair.sample.text].stance == "agrees"
        and is_about_something_else(question, pair.sample, models)
    }


def _by_inference(pairs: Sequence[Pair], models: Models) -> dict[str, Relation]:
    forward = models.infer([_premise_first(pair, pair.sample, pair.answer) for pair in pairs])
    relations, doubtful = {}, []
    for pair, inference in zip(pairs, forward, strict=True):
        holds_it_all = not pair.missing and pair.only_adds_detail and inference.contradicts < _UNLIKELY
        follows = inference.entails >= SURE and not _turns_on_a_rare_word(pair, models)
        agrees = holds_it_all or (follows and pair.only_adds_detail)
        relations[pair.sample.text] = _agreement(pair) if agrees else _disagreement(pair, inference)
        doubtful += [pair] if follows and not agrees else []

    # The inference model takes "reduced" to imply "dislocated", so their embeddings must be close as well.
    backward = models.infer([_premise_first(pair, pair.answer, pair.sample) for pair in doubtful])
    phrases = [(_spelled(pair.claimed), _spelled(pair.offered)) for pair in doubtful]
    for pair, inference, closeness in zip(doubtful, backward, models.closeness(phrases), strict=True):
        both_ways = inference.entails >= SURE and closeness >= _RELATED
        one_way = pair.missing and not pair.question.wants_a_list and inference.contradicts < _UNLIKELY
        if both_ways or (one_way and closeness >= CLOSE):
            relations[pair.sample.text] = _agreement(pair)
    return relations


def _premise_first(pair: Pair, premise: Statement, hypothesis: Statement) -> TextPair:
    """A word or two means little without its question. But shared words sway the model, so no more get it."""
    question = f"{pair.question.plain} "
    context = "" if hypothesis.is_sentence or pair.missing else question
    return question + premise.plain, context + hypothesis.plain


def _turns_on_a_rare_word(pair: Pair, models: Models) -> bool:
    """The model takes "incus" for "malleus" in a long sentence, since it knows neither."""
    deciding = [*pair.missing, *pair.extra] if pair.missing else []
    spelled = [term.words[0] for term in deciding if not term.concepts and not term.is_verb]
    return not all(models.knows(word) or models.knows(f"{word}s") for word in spelled)


def _spelled(terms: Sequence[Term]) -> str:
    return " ".join(word for term in terms for word in term.words)


def _agreement(pair: Pair) -> Relation:
    return Relation("agrees", REWORDING_COST * (1 - pair.overlap))


def _disagreement(pair: Pair, inference: Inference) -> Relation:
    contradicts = inference.contradicts >= _UNLIKELY
    if pair.is_vaguer and not contradicts:
        return Relation("differs", VAGUENESS_COST)
    distance = max(inference.contradicts, 1 - 2 * pair.overlap, 0)
    cost = DIFFERENT.cost + (INFERRED_CONFLICT_COST - DIFFERENT.cost) * distance
    return Relation("conflicts" if contradicts else "differs", cost)
