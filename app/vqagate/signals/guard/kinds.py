"""Whether an answer is the kind of thing that was asked for, by a classifier on sentence embeddings."""

from collections.abc import Mapping

# The kinds of answer in examples.toml that can answer each kind of question.
_FITTING = {
    "count": {"number"},
    "measure": {"number", "measure"},
    "colour": {"colour"},
    "location": {"location", "anatomy"},
    "action": {"action", "phase"},
    "state": {"action", "finding", "measure"},
    "phase": {"phase", "action"},
    "instrument": {"instrument"},
    "anatomy": {"anatomy", "finding"},
    "part": {"anatomy", "finding", "location"},
}
# Anyone can tell a number or a colour, so the classifier must see one. It knows few rare names, so for the
# other kinds it need only leave room for one.
_PLAIN_KINDS = frozenset({"count", "measure", "colour", "location"})
_SEEN, _POSSIBLE = 0.35, 0.12
_MOSTLY, _CLEARLY = 0.5, 0.65
_THINGS = {"instrument", "anatomy"}
_IDLE = ("chatter", "refusal", "hedge")
# Of a refusal and a hedge together.
DOUBT_HEARD = 0.45


def fits(asked: str, likelihoods: Mapping[str, float], plainly: bool = False) -> bool:
    if asked not in _FITTING:
        return True
    if any(each >= _CLEARLY for kind, each in likelihoods.items() if kind in _THINGS - _FITTING[asked]):
        return False
    return sum(likelihoods[kind] for kind in _FITTING[asked]) >= (
        _SEEN if plainly or asked in _PLAIN_KINDS else _POSSIBLE
    )


def idle_share(likelihoods: Mapping[str, float]) -> float:
    return sum(likelihoods[kind] for kind in _IDLE)


def is_idle_talk(likelihoods: Mapping[str, float], has_its_own_subject: bool = False) -> bool:
    """For a sentence that takes up nothing of the question. With its own subject, it must be of some kind."""
    clearest = max(likelihood for kind, likelihood in likelihoods.items() if kind not in _IDLE)
    return idle_share(likelihoods) >= _MOSTLY or (has_its_own_subject and clearest < _SEEN)
