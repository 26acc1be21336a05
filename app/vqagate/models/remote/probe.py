"""Shows that a server really sees the image and really samples. Either fault would look like certainty."""

import random
import re
import time
from dataclasses import dataclass, replace

from PIL import Image

from vqagate.core.backbone import Completion
from vqagate.core.deadline import Deadline
from vqagate.core.errors import BackboneError
from vqagate.core.sampling import Sampling
from vqagate.language.answers import unwrap
from vqagate.limits import MAX_SAMPLES
from vqagate.models.remote.client import Client
from vqagate.models.remote.dialect import Dialect
from vqagate.models.remote.drawing import Drawer, fresh_seeds
from vqagate.models.remote.negotiation import Negotiation
from vqagate.models.remote.odds_probe import with_odds_tested
from vqagate.models.remote.prompt import Prompt

# Not the operator's prompt, which may tell the model to speak of surgery alone.
_SYSTEM = "Do as you are asked."
_COLOURS = {"red": (230, 10, 10), "green": (10, 170, 10), "blue": (10, 10, 230), "yellow": (250, 240, 10)}
_SIGHT_QUESTION = "What color is this image? Answer with one word."
_OPEN_QUESTION = "Invent an unusual story about this image."
_SAMPLES, _LEAST_DISTINCT, _TOKENS = 8, 3, 16
_COMPARED_CHARS = 400


@dataclass(frozen=True)
class Pace:
    """Seconds for short replies. A server that draws them one at a time takes as long for each as for one."""

    first: float
    each_further: float

    def seconds_for(self, replies: int) -> float:
        return self.first + (replies - 1) * self.each_further


async def probe(
    client: Client, model: str, deadline: Deadline, known: Dialect | None, thinking_tokens: int | None
) -> tuple[Drawer, Pace]:
    """A drawer in the server's own dialect. It raises if the server cannot be trusted."""
    greedy = Sampling((0.0,), 50, 0.9, _TOKENS, deadline=deadline)
    first, second = random.sample(list(_COLOURS), 2)
    negotiation = Negotiation(client, model, _prompt(first, _SIGHT_QUESTION), greedy, thinking_tokens)
    dialect, first_reply = await negotiation.settle(known)
    drawer = Drawer(client, model, dialect)
    await _check_sight(drawer, first, second, first_reply, greedy)
    # The number keeps a proxy's cache from answering for a server that has since gone bad.
    question = f"{_OPEN_QUESTION} It is story {random.randrange(10**6)}."
    # A thinking model has room for a long story too.
    story = _prompt(first, f"{question} Tell it in ten words." if dialect.thinking_tokens else question)
    drawer, for_all = await _check_variety(drawer, story, greedy)
    started = time.monotonic()
    await drawer.replies(story, greedy, 1.0, 1, fresh_seeds(None))
    for_one = min(for_all, time.monotonic() - started)
    drawer = await with_odds_tested(await _test_top_k(drawer, story, greedy), story, greedy)
    return drawer, Pace(for_one, (for_all - for_one) / (_SAMPLES - 1))


def _prompt(colour: str, question: str) -> Prompt:
    return Prompt.of(_SYSTEM, Image.new("RGB", (224, 224), _COLOURS[colour]), question)


async def _check_sight(
    drawer: Drawer, first: str, second: str, first_reply: Completion, greedy: Sampling
) -> None:
    """Each image is shown twice running, so that a cache which lags by one gives itself away."""
    replies = [(first, first_reply)]

    async def show(*colours: str) -> list[tuple[str, str]]:
        for colour in colours:
            replies.append((colour, (await drawer.draw(_prompt(colour, _SIGHT_QUESTION), greedy))[0]))
        return [(colour, unwrap(reply.text).text.casefold()) for colour, reply in replies]

    answers = await show(first, second, second)
    if all(set(re.findall(r"[a-z]+", text)) & _COLOURS.keys() == {colour} for colour, text in answers):
        return
    # A fine-tuned model may name no colour. Then its answer must follow the image, and nothing else.
    answers = await show(first, second)
    if len(set(answers)) == len({text for _, text in answers}) == 2 and all(text for _, text in answers):
        return
    if any(reply.cut_off for _, reply in replies):
        raise BackboneError(
            "The model's replies to two test images were cut off before they told the images apart. If it "
            "thinks before it answers, raise VQAGATE_THINKING_TOKENS. Otherwise it does not see the image."
        )
    raise BackboneError(
        "The model server does not see the image: its answers do not follow two different test images. "
        "The model may be text-only, or a cache may serve an earlier image."
    )


async def _check_variety(drawer: Drawer, prompt: Prompt, sampling: Sampling) -> tuple[Drawer, float]:
    """With the seconds that the samples took. A server that clones its choices may sample well one by one."""
    for largest_n in (MAX_SAMPLES, 1):
        started = time.monotonic()
        replies = await replace(drawer, largest_n=largest_n).replies(
            prompt, sampling, 1.0, _SAMPLES, fresh_seeds(None)
        )
        batches = [{each.text for each in reply} for reply in replies if len(reply) > 1]
        cloned = bool(batches) and all(len(texts) == 1 for texts in batches)
        if not cloned and len({each.text for reply in replies for each in reply}) >= _LEAST_DISTINCT:
            return replace(drawer, largest_n=largest_n), time.monotonic() - started
    raise BackboneError(
        f"The model server does not really sample: {_SAMPLES} answers to an open question came back alike. "
        "It may ignore the temperature or the seed, or a proxy may replay one reply."
    )


async def _test_top_k(drawer: Drawer, prompt: Prompt, sampling: Sampling) -> Drawer:
    """With a top-k of 1, the answers that have just differed must come back alike."""
    if "top_k" not in drawer.dialect.fields or drawer.dialect.top_k == "ignored":
        return drawer
    replies = await drawer.replies(prompt, replace(sampling, top_k=1), 1.0, _SAMPLES, fresh_seeds(None))
    # Only their beginnings count, because rounding can part two long greedy texts.
    varied = len({each.text[:_COMPARED_CHARS] for reply in replies for each in reply}) >= _LEAST_DISTINCT
    return replace(drawer, dialect=replace(drawer.dialect, top_k="ignored" if varied else "obeyed"))
