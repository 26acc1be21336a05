"""Settings to objects. Importing this loads torch and transformers, which takes seconds."""

import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import torch
import transformers
from PIL import Image

from vqagate.aligners.cross_encoder import CrossEncoderAligner
from vqagate.aligners.entailment import EntailmentAligner
from vqagate.aligners.pairs import PairClassifier
from vqagate.backbones.local import LocalBackbone
from vqagate.backbones.paraphraser import LocalParaphraser
from vqagate.backbones.tuned.manifest import Manifest, read_manifest
from vqagate.errors import SetupError
from vqagate.gate.gate import Gate
from vqagate.gate.methods import METHODS, Method
from vqagate.limits import MIB
from vqagate.records import Aligners, Backbone, Completion, Draw
from vqagate.runtime.files import TUNED_MANIFEST, ModelFiles
from vqagate.runtime.hardware import device_for, fits_gpu_profile
from vqagate.runtime.loading import Loader
from vqagate.settings import Settings


def resolve(settings: Settings) -> Settings:
    """The settings with the profile that fits this machine, unless they name one, and its models."""
    settings = settings.with_profile(settings.profile or ("gpu" if fits_gpu_profile() else "cpu"))
    if (tuned := _tuned(settings)) is None:
        return settings
    # A fine-tuned backbone gets the prompt that it was trained with, and only `lora` reads one at all.
    design = tuned[1].design
    if design.architecture == "lora" and "system_prompt" in settings.model_fields_set:
        return settings
    return settings.model_copy(update={"system_prompt": design.system_prompt})


def build_gate(settings: Settings, draws_for: Collection[Method], scores_with: Collection[Method]) -> Gate:
    """Loads only the models that those methods need."""
    settings = resolve(settings)
    loader = _loader(settings, settings.dtype)
    perturbs = any(method.perturbs for method in draws_for)
    return Gate(
        backbone=build_backbone(settings),
        aligners=build_aligners(settings, scores_with),
        sampling=settings.sampling,
        method=METHODS[settings.method],
        policy=settings.paper_policy,
        paraphraser=LocalParaphraser.load(settings.paraphraser, loader) if perturbs else None,
    )


def build_backbone(settings: Settings) -> Backbone:
    settings = resolve(settings)
    options = (_loader(settings, settings.dtype), settings.system_prompt, settings.frame_cache_mb * MIB)
    if (tuned := _tuned(settings)) is None:
        return LocalBackbone.load(settings.backbone, *options)
    from vqagate.backbones.tuned.backbone import TunedBackbone  # a slow import that only this needs

    folder, manifest = tuned
    return TunedBackbone(folder, manifest, *options)


def training_loader(settings: Settings) -> Loader:
    """On any GPU that there is, even one too small for the gpu profile, unless the profile is cpu."""
    profile = settings.profile or ("gpu" if torch.cuda.is_available() else "cpu")
    return replace(_loader(settings.with_profile(profile), settings.dtype), packs=False)


def build_aligners(settings: Settings, methods: Collection[Method]) -> Aligners:
    settings = resolve(settings)
    loader = _loader(settings, settings.aligner_dtype)
    needed = {method.aligner for method in methods}
    embedding = entailment = cross_encoder = None
    if "entailment" in needed:
        entailment = EntailmentAligner(PairClassifier.load(settings.entailment_model, loader))
    if "cross_encoder" in needed:
        cross_encoder = CrossEncoderAligner(PairClassifier.load(settings.cross_encoder_model, loader))
    if "embedding" in needed:
        from vqagate.aligners.embedding import EmbeddingAligner  # a slow import that only this needs

        embedding = EmbeddingAligner.load(settings.embedding_model, loader)
    return Aligners(embedding, entailment, cross_encoder)


def build_warm_gate(settings: Settings) -> Gate:
    """The service's gate: every aligner is resident, and every model has run once."""
    gate = build_gate(settings, [METHODS[settings.method]], METHODS.values())
    question, answers = "What is shown?", ("A grey gradient.", "Nothing but grey.")
    try:
        gate.ask(Image.linear_gradient("L").convert("RGB"), question)
        for method in METHODS.values():
            if not method.perturbs:
                gate.score(Draw(question, Completion(answers[0]), answers), method)
    except Exception as error:
        # Safe to quote: the warm-up's frame and question are our own.
        raise SetupError(
            f"The models loaded but failed their warm-up: {type(error).__name__}: {error}"
        ) from error
    return gate


def _tuned(settings: Settings) -> tuple[Path, Manifest] | None:
    folder = ModelFiles(settings.models_dir).folder_holding(settings.backbone, TUNED_MANIFEST)
    return None if folder is None else (folder, read_manifest(folder))


def _loader(settings: Settings, dtype: str) -> Loader:
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    return Loader(ModelFiles(settings.models_dir), device_for(settings.profile or "cpu"), dtype)
