"""Shows that a server really sees the image and really samples. Either fault would look like certainty."""

import random
import re
from dataclasses import replace
from itertools import product

from PIL import Image

from vqagate.backbones.remote.client import Client, StatusError
from vqagate.backbones.remote.drawing import EXTRA_FIELDS, REFUSALS, Drawer, fresh_seeds
from vqagate.backbones.remote.prompt import Prompt
from vqagate.deadline import Deadline
from vqagate.errors import BackboneError
from vqagate.limits import MAX_SAMPLES
from vqagate.records import Sampling

# Not the operator's prompt, which may tell the model to speak of surgery alone.
_SYSTEM = "Do as you are asked."
_COLOURS = {"red": (230, 10, 10), "green": (10, 170, 10), "blue": (10, 10, 230), "yellow": (250, 240, 10)}
_SIGHT_QUESTION = "What color is this image? Answer with one word."
_OPEN_QUESTION = "Invent an unusual story about this image."
_SAMPLES, _LEAST_DISTINCT, _TOKENS = 8, 3, 16


async def probe(client: Client, model: str, deadline: Deadline) -> Drawer:
    """A drawer in the server's own dialect. It raises if the server cannot be trusted."""
    listed = await client.models(deadline)
    # Ollama adds a tag to a name that has none.
    if listed is not None and not {model, f"{model}:latest"} & set(listed):
        raise BackboneError(f"The model server does not list {model}. It lists: {named(listed)}.")
    greedy = Sampling((0.0,), 50, 0.9, _TOKENS, deadline=deadline)
    first, second = random.sample(list(_COLOURS), 2)
    drawer, first_answer = await _find_dialect(client, model, _prompt(first, _SIGHT_QUESTION), greedy)
    await _check_sight(drawer, first, second, first_answer, greedy)
    # The number keeps a proxy's cache from answering for a server that has since gone bad.
    question = f"{_OPEN_QUESTION} It is story {random.randrange(10**6)}."
    return await _check_variety(drawer, _prompt(first, question), greedy)


def named(models: list[str]) -> str:
    return ", ".join(name[:100] for name in models[:10]) or "nothing"


def _prompt(colour: str, question: str) -> Prompt:
    return Prompt.of(_SYSTEM, Image.new("RGB", (224, 224), _COLOURS[colour]), question)


async def _find_dialect(client: Client, model: str, prompt: Prompt, greedy: Sampling) -> tuple[Drawer, str]:
    """Llama-3.2-Vision refuses a system turn beside an image, and a strict server refuses extra fields."""
    for extra_fields, system_turn in product(EXTRA_FIELDS, (True, False)):
        drawer = Drawer(client, model, extra_fields, system_turn)
        try:
            return drawer, await _answer(drawer, prompt, greedy)
        except StatusError as error:
            # A 500 may be a passing fault, which must not change how the model is prompted.
            if (status := error.status) not in REFUSALS - {500}:
                raise
    raise BackboneError(f"The model server refuses a request with an image (HTTP {status}).")


async def _answer(drawer: Drawer, prompt: Prompt, greedy: Sampling) -> str:
    return (await drawer.draw(prompt, greedy))[0].text.casefold()


async def _check_sight(drawer: Drawer, first: str, second: str, first_answer: str, greedy: Sampling) -> None:
    """Each image is shown twice running, so that a cache which lags by one gives itself away."""
    answers = [(first, first_answer)]

    async def show(*colours: str) -> None:
        for colour in colours:
            answers.append((colour, await _answer(drawer, _prompt(colour, _SIGHT_QUESTION), greedy)))

    await show(first, second, second)
    if all(set(re.findall(r"[a-z]+", text)) & _COLOURS.keys() == {colour} for colour, text in answers):
        return
    # A fine-tuned model may name no colour. Then its answer must follow the image, and nothing else.
    await show(first, second)
    if not len(set(answers)) == len({text for _, text in answers}) == 2:
        raise BackboneError(
            "The model server does not see the image: its answers do not follow two different test images. "
            "The model may be text-only, or a cache may serve an earlier image."
        )


async def _check_variety(drawer: Drawer, prompt: Prompt, sampling: Sampling) -> Drawer:
    """A server whose choices are clones of one sample may still sample well when it is asked for one."""
    for largest_n in (MAX_SAMPLES, 1):
        replies = await replace(drawer, largest_n=largest_n).replies(
            prompt, sampling, 1.0, _SAMPLES, fresh_seeds(None)
        )
        batches = [{each.text for each in reply} for reply in replies if len(reply) > 1]
        cloned = bool(batches) and all(len(texts) == 1 for texts in batches)
        if not cloned and len({each.text for reply in replies for each in reply}) >= _LEAST_DISTINCT:
            return replace(drawer, largest_n=largest_n)
    raise BackboneError(
        f"The model server does not really sample: {_SAMPLES} answers to an open question came back alike. "
        "It may ignore the temperature or the seed, or a proxy may replay one reply."
    )
