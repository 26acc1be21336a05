"""What `compact` replies: the likeliest answer if that is sure, or else the part of it that is."""

from dataclasses import replace

import numpy as np

from vqagate.core.repertoire import Kind, Repertoire, Taught
from vqagate.language.claims import AND_MORE, HALVES
from vqagate.models.tuned.reading import Choices

# A little above the default policy's limit, since the selector may lower a chance.
SURE = 0.85


def offered(whole: Choices, repertoire: Repertoire, question: int) -> Choices:
    """It is tentative, and so never served, if its chance is below its floor or its subject is faint."""
    taught = repertoire.questions[question]
    text, chance = whole.likeliest
    if whole.is_faint and text != taught.if_absent:
        return replace(whole, is_tentative=True)
    is_above_its_floor = chance >= taught.floors.get(text, 0)
    if not (is_above_its_floor and chance >= SURE):
        for part in _sure_parts(whole, taught, repertoire.kinds[taught.kind]):
            part_text, part_chance = part.likeliest
            if part_chance >= taught.floors.get(part_text, 0):
                return part
    return replace(whole, is_tentative=not is_above_its_floor)


def _sure_parts(whole: Choices, taught: Taught, kind: Kind) -> list[Choices]:
    """The one that says most comes first."""
    pieces = [{*kind.pieces.get(output, ())} for output in taught.answers]
    pieces += [set()] * (len(whole.texts) - len(pieces))  # the answer for an absent subject

    def holding(said: set[str]) -> list[bool]:
        return [said <= each for each in pieces]

    likeliest = sorted(pieces[whole.chances.argmax()], key=lambda it: (-whole.chances @ holding({it}), it))
    parts = []
    for count in range(len(likeliest) - (not kind.lists), 0, -1):
        said = likeliest[:count]
        if whole.chances @ (merged := holding({*said})) >= SURE:
            text = ", ".join(sorted(said)) + AND_MORE if kind.lists else HALVES[said[0]]
            others = [at for at, is_merged in enumerate(merged) if not is_merged]
            texts = [text, *(whole.texts[at] for at in others)]
            chances = np.append(whole.chances @ merged, whole.chances[others])
            parts.append(Choices(texts, chances, whole.premises, part_of=whole.likeliest[0]))
    return parts
