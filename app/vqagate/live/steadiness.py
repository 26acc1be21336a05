"""What to show, and its risk, in the light of recent frames.

Only what the newest frame says is shown, and of that only what recent frames have in common: a hook that
dances between top right and bottom right is "on the right". The rule takes only minima and maxima of risks,
so it needs no threshold, and one pass lets `calibrate` test all.
"""

from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

from vqagate.core.decision import Reason
from vqagate.core.evidence import Evidence
from vqagate.core.policy import HIGHEST_RISK
from vqagate.language.answers import Answer
from vqagate.language.claims import AND_MORE, HALVES, Claim
from vqagate.signals.grounding import PremiseCheck

STEADINESS = "steadiness"
# An answer outlasts the last frame that was sure of it by this long. After a longer gap a frame stands alone.
HOLD_SECONDS = 1.1
_MEMORY_SECONDS, _REMEMBERED_FRAMES = 3.1, 256
_CONFIRMING_FRAMES = 4
# From this risk on, a frame speaks against its own answer.
_EVEN_ODDS = 0.5
# Factors on a frame's odds of being wrong: to bring an answer up after only two frames, and to keep one up.
_HASTY_ODDS, _KEEPING_ODDS = 4.0, 0.5
_SURE_SHARE = 0.9  # of a frame's samples
# The model is unsure of its whole answer. Any other reason speaks against each part too.
_DOUBTS = frozenset(
    {
        Reason.UNCERTAIN,
        Reason.UNSUPPORTED,
        Reason.SAMPLES_CONFLICT,
        Reason.RISK_TOO_HIGH,
        Reason.UNCERTIFIED_QUESTION,
    }
)
_Source = TypeVar("_Source")


@dataclass(frozen=True)
class FrameResult(Generic[_Source]):
    """What the gate made of one frame by itself."""

    time: float
    text: str
    claims: list[Claim]
    pieces: frozenset[str]  # what it says, in the parts that could be shown alone. Wordings do not differ
    risk: float  # the highest, if a check withheld the answer
    source: _Source
    is_partial: bool = False
    is_sure_anyway: bool = False  # of these pieces, though its risk is that of more, or it is below its floor

    @classmethod
    def of(
        cls,
        time: float,
        evidence: Evidence,
        meaning: str,
        risk: float,
        reasons: Collection[str],
        source: _Source,
    ) -> Self:
        """It is narrowed to the pieces that the frame's samples are sure of, if there are any."""
        answer, *samples = evidence.answers
        if evidence.is_of_a_general_model or evidence.parts:
            return cls(
                time, answer.text, answer.claims, frozenset([meaning]), risk, source, evidence.is_partial
            )
        whole = cls(time, answer.text, answer.claims, _pieces(answer), risk, source, evidence.is_partial)
        counts = Counter(piece for each in samples for piece in _pieces(each))
        sure = frozenset(it for it in whole.pieces if counts[it] >= _SURE_SHARE * len(samples))
        is_tentative = evidence.sight.is_tentative
        # A tentative answer is withheld before its premise is checked.
        is_only_unsure = _DOUBTS.issuperset({*reasons} - {Reason.HEDGED} if is_tentative else reasons)
        if sure and (is_tentative or sure != whole.pieces) and is_only_unsure:
            return replace(whole.part(sure), is_sure_anyway=not PremiseCheck().read(evidence).veto)
        return whole

    @property
    def speaks_for_it(self) -> bool:
        return self.risk < _EVEN_ODDS or self.is_sure_anyway

    def part(self, pieces: frozenset[str]) -> Self:
        """In the words that the backbone has for a sure part."""
        if pieces == self.pieces:
            return self
        [claim], names = self.claims, sorted(pieces)
        if claim.kind == "place":
            text, claim = HALVES[names[0]], claim.model_copy(update={"value": names[0]})
        else:
            text = ", ".join(names) + AND_MORE
            claim = claim.model_copy(update={"value": tuple(names), "partial": True})
        return replace(self, text=text, claims=[claim], pieces=pieces, is_partial=True)


def _pieces(answer: Answer) -> frozenset[str]:
    """Only a place and a list have several."""
    match answer.claims if all(each.is_read for each in answer.statements) else None:
        case [Claim(kind="place", value=str(place))] if HALVES.keys() >= {*place.split()}:
            return frozenset(place.split())
        case [Claim(kind="set", value=tuple(names), partial=is_open)] if names:
            return frozenset([*map(str, names), *([] if is_open else [f"only {names}"])])
    return frozenset([answer.gist])


@dataclass(frozen=True)
class SteadyAnswer(Generic[_Source]):
    """The answer to show, if its risk is low enough."""

    worded_by: FrameResult[_Source]
    risk: float
    disagreement: float  # the share of recent frames that did not give it


class Steadiness(Generic[_Source]):
    def __init__(self) -> None:
        self._recent = deque[FrameResult[_Source]](maxlen=_REMEMBERED_FRAMES)
        self._standing: SteadyAnswer[_Source] | None = None

    def forget(self) -> None:
        self._recent.clear()
        self._standing = None

    def add(self, now: FrameResult[_Source]) -> SteadyAnswer[_Source]:
        if self._recent and not 0 < now.time - self._recent[-1].time <= HOLD_SECONDS:
            self.forget()
        self._recent.append(now)
        while now.time - self._recent[0].time > _MEMORY_SECONDS:
            self._recent.popleft()
        pieces, before = self._in_common(), self._standing
        risks = [each.risk if pieces <= each.pieces else HIGHEST_RISK for each in self._recent]
        # With no frame before it, this is the frame's own risk.
        risk = min(max(risks[-_CONFIRMING_FRAMES:]), _with_odds(max(risks[-2:]), _HASTY_ODDS))
        giving = [each for each in self._recent if pieces <= each.pieces]
        if before and pieces <= before.worded_by.pieces and now.speaks_for_it:
            surest = min(each.risk for each in giving if now.time - each.time <= HOLD_SECONDS)
            risk = min(risk, max(before.risk, _with_odds(surest, _KEEPING_ODDS)))
        # A wording stays while some recent frame still uses it.
        wordings = [each.part(pieces) for each in reversed(giving) if each.risk < HIGHEST_RISK]
        in_use = (each for each in wordings if before and each.text == before.worded_by.text)
        worded_by = next(in_use, wordings[0] if wordings else now.part(pieces))
        self._standing = SteadyAnswer(worded_by, risk, 1 - len(giving) / len(self._recent))
        return self._standing

    def _in_common(self) -> frozenset[str]:
        """What the newest frame shares with those before it, back to one that said something else."""
        pieces = self._recent[-1].pieces
        for earlier in (each for each in reversed(self._recent) if each.speaks_for_it):
            if pieces.isdisjoint(earlier.pieces):
                break
            pieces &= earlier.pieces
        return pieces


def _with_odds(risk: float, factor: float) -> float:
    return factor * risk / (factor * risk + (1 - risk))
