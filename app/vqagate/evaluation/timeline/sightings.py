"""What a served answer tells of the operation: its phase, and the instruments that are in view."""

from functools import lru_cache

from vqagate.language.claims import Claim
from vqagate.language.questions import read_question
from vqagate.language.text import Text
from vqagate.language.vocabulary import shipped_vocabulary

# Subjects that name nothing but what is asked for. That of "the next phase" or "the tools to use" says more.
_PRESENT_PHASE = frozenset({"phase", "step", "stage"})
_PRESENT_TOOLS = frozenset({"tool", "tools", "instrument", "instruments"})


def phase_in(claim: Claim) -> str | None:
    return str(claim) if claim.kind == "choice" and claim.subject in _PRESENT_PHASE else None


@lru_cache(maxsize=256)
def instruments_in(claim: Claim, question: str) -> tuple[str, ...]:
    if claim.subject in _PRESENT_TOOLS and claim.kind in {"set", "choice"}:
        return tuple(map(str, claim.value if isinstance(claim.value, tuple) else [claim.value]))
    subject = Text(claim.subject, shipped_vocabulary())
    if subject.negations or len(subject.terms) != 1 or "instrument" not in subject.terms[0].kinds:
        return ()
    # "Is the hook absent?" has the subject "hook absent", whose second word is no term.
    is_all_of_it = subject.terms[0].end - subject.terms[0].start == len(subject.tokens)
    is_there = claim.value not in ("no", 0) and read_question(question).kind != "choice"
    return (subject.terms[0].name,) if is_all_of_it and is_there else ()
