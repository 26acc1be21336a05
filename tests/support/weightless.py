"""Backbones and aligners without weights, which drive the real gate in quick tests."""

import sys
import types
import zlib

import numpy as np

from vqagate.gate.gate import Gate
from vqagate.gate.methods import METHODS
from vqagate.policies import build_policy
from vqagate.records import Aligners, Completion
from vqagate.scoring.tokens import words
from vqagate.settings import Settings

QUESTION = "Where is the grasper located?"
ANSWER = "grasper is located at left top"
SCATTERED = [f"word{number} other{number}" for number in range(20)]


class ScriptedBackbone:
    """`reply(frame, question, sampling)` gives the texts, the served answer first."""

    sampler_path, precision, fingerprint = "scripted", "none", "scripted"
    seen_cases, fast_paths = frozenset(), ()

    def __init__(self, reply=lambda frame, question, sampling: [ANSWER] * len(sampling.temperatures)):
        self.reply = reply
        self.calls = []

    def unfamiliar(self, frame, question):
        return ()

    def answer(self, frame, question, sampling):
        self.calls.append((frame, question, sampling))
        texts = self.reply(frame, question, sampling)
        return [text if isinstance(text, Completion) else Completion(text) for text in texts]


def saying(*texts):
    return ScriptedBackbone(lambda *_: texts)


class NumberingParaphraser:
    fast_paths = ()

    def __init__(self):
        self.calls = []

    def reword(self, question, sampling):
        self.calls.append(sampling)
        return [Completion(f"{question} ({temperature})") for temperature in sampling.temperatures]


class WordAligner:
    """A text entails another that has no word more. `batches` records every call."""

    def __init__(self):
        self.batches = []

    def relevance(self, question, texts):
        self.batches.append(list(texts))
        return np.array([len(set(words(question)) & set(words(text))) / 100 for text in texts])

    def knows(self, word):
        return True

    def logits(self, pairs):
        self.batches.append(list(pairs))
        entails = [set(words(hypothesis)) <= set(words(premise)) for premise, hypothesis in pairs]
        return np.array([[0.02, -0.02, 0.0] if each else [-0.02, 0.02, 0.0] for each in entails])


class WordEncoder:
    """Texts are close when they share words."""

    def embed(self, texts):
        vectors = np.full((len(texts), 256), 1e-3)
        for row, text in enumerate(texts):
            vectors[row, [zlib.crc32(word.encode()) % 256 for word in words(text)]] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


# One for all tests, because the guard fits its classifiers once for each encoder.
WORD_ENCODER = WordEncoder()


def word_aligners():
    return Aligners(WordAligner(), WordAligner(), WordAligner(), WORD_ENCODER)


def weightless_settings(**settings):
    """The paper's policy unless another is asked for, because scripted texts seldom answer their question."""
    return Settings(**({"policy": None if "calibration" in settings else "paper"} | settings))


def weightless_gate(backbone=None, aligners=None, paraphraser=None, **settings):
    chosen = weightless_settings(**settings)
    return Gate(
        backbone=backbone or ScriptedBackbone(),
        aligners=aligners or word_aligners(),
        sampling=chosen.sampling,
        method=METHODS[chosen.method],
        policy=build_policy(chosen),
        stops_early=chosen.early_stopping,
        paraphraser=paraphraser or NumberingParaphraser(),
    )


if __name__ == "__main__":
    # The real command, in a process of its own, with these models in the place of the real ones.
    import vqagate
    from vqagate.cli import main

    vqagate.wiring = sys.modules["vqagate.wiring"] = types.SimpleNamespace(
        resolve_for_drawing=lambda settings: settings.with_profile("cpu"),
        device_works=lambda: True,
        why_gpu_is_unused=lambda: None,
        build_warm_gate=lambda settings: weightless_gate(policy=settings.policy),
    )
    main()
