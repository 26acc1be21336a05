"""Settings to objects. Importing this loads torch and transformers, which takes seconds."""

import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from vqagate.aligners.cross_encoder import CrossEncoderAligner
from vqagate.aligners.entailment import EntailmentAligner
from vqagate.aligners.pairs import PairClassifier
from vqagate.backbones.local import LocalBackbone
from vqagate.backbones.paraphraser import LocalParaphraser
from vqagate.backbones.tuned.manifest import Manifest, read_manifest
from vqagate.configuration import describe_backbone, describe_scoring, describe_settings, require_same
from vqagate.errors import SetupError
from vqagate.gate.calibrated import CalibratedPolicy
from vqagate.gate.gate import Gate
from vqagate.gate.guarded import GuardedPolicy
from vqagate.gate.methods import METHODS, SCORES, Method
from vqagate.gate.policy import Policy
from vqagate.gate.stopwatch import Stopwatch
from vqagate.policies import build_policy
from vqagate.records import Aligners, Backbone, Completion, Draw, Probed
from vqagate.runtime.files import TUNED_MANIFEST, ModelFiles, weights_digest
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


def resolve_for_drawing(settings: Settings) -> Settings:
    """As `resolve`, and a model server is asked for its model's name if the settings give none."""
    settings = resolve(settings)
    if not settings.backbone_url or settings.backbone:
        return settings
    from vqagate.backbones.remote import only_model

    return settings.model_copy(update={"backbone": only_model(settings.backbone_url, _server_key(settings))})


def build_gate(settings: Settings) -> Gate:
    """Loads only the models that its method and its policy need."""
    return _probed(_build_gate(settings, ()))


def _build_gate(settings: Settings, also_scores_with: Collection[Method]) -> Gate:
    settings = resolve_for_drawing(settings)
    policy = build_policy(settings)
    methods = [METHODS[settings.method], *policy.methods]
    if not isinstance(policy, CalibratedPolicy):
        return _assemble(settings, policy, methods, [*methods, *also_scores_with])
    # What the settings alone show is refused before any model loads.
    described = describe_settings(settings, perturbs=True)
    require_same(policy.calibration, described)
    gate = _assemble(settings, policy, methods, [*methods, *also_scores_with])
    scoring = describe_scoring(settings, gate.aligners, policy.methods)
    current = described | describe_backbone(gate.backbone) | scoring
    if isinstance(gate.backbone, Probed):
        # The server may be down now, so each probe compares this instead.
        del current["dialect"]
        gate.backbone.required_dialect = (policy.calibration.configuration or {}).get("dialect")
    require_same(policy.calibration, current)
    return replace(gate, certificate=policy.certificate)


def build_recording_gate(settings: Settings, methods: Collection[Method]) -> Gate:
    """It draws what `methods` need, and has no aligner to score with."""
    settings = resolve_for_drawing(settings)
    return _probed(_assemble(settings, settings.paper_policy, methods, ()))


def _probed(gate: Gate) -> Gate:
    """A command stops on a bad model server. The service waits for it instead."""
    if isinstance(gate.backbone, Probed):
        gate.backbone.require_probe()
        gate.backbone.required_dialect = gate.backbone.dialect  # a run has one configuration
    return gate


def _assemble(
    settings: Settings, policy: Policy, draws_for: Collection[Method], scores_with: Collection[Method]
) -> Gate:
    loader = _loader(settings, settings.dtype)
    perturbs = any(method.perturbs for method in draws_for)
    return Gate(
        backbone=build_backbone(settings),
        aligners=build_aligners(settings, scores_with),
        sampling=settings.sampling,
        method=METHODS[settings.method],
        policy=policy,
        stops_early=settings.early_stopping,
        paraphraser=LocalParaphraser.load(settings.paraphraser, loader) if perturbs else None,
    )


def build_backbone(settings: Settings) -> Backbone:
    settings = resolve_for_drawing(settings)
    if url := settings.backbone_url:
        from vqagate.backbones.remote import RemoteBackbone  # a slow import that only this needs

        key, prompt = _server_key(settings), settings.system_prompt
        return RemoteBackbone(url, key, settings.backbone, prompt, settings.probe_seconds)
    options = (_loader(settings, settings.dtype), settings.system_prompt, settings.frame_cache_bytes)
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
    needed = {role for method in methods for role in method.aligners}
    kept = settings.aligner_cache_entries
    loaders: dict[str, Callable[[str], Any]] = {
        "entailment": lambda name: EntailmentAligner(PairClassifier.load(name, loader), kept),
        "cross_encoder": lambda name: CrossEncoderAligner(PairClassifier.load(name, loader)),
        "embedding": lambda name: _sentence_encoder(name, loader, kept),
        "multilingual": lambda name: _sentence_encoder(name, loader, kept),
    }

    @cache  # it reads the weights
    def identify(role: str) -> str:
        with loader.locating(settings.aligner_models[role], None) as (folder, dtype):
            return f"{weights_digest(folder)} in {str(dtype).removeprefix('torch.')}"

    models = {role: load(settings.aligner_models[role]) for role, load in loaders.items() if role in needed}
    return Aligners(**models, identify=identify)


def _sentence_encoder(name: str, loader: Loader, kept: int) -> Any:
    from vqagate.aligners.embedding import EmbeddingAligner  # a slow import that only this needs

    return EmbeddingAligner.load(name, loader, kept)


def build_warm_gate(settings: Settings) -> Gate:
    """The service's gate: every aligner is resident, and every model has run once."""
    gate = _build_gate(settings, SCORES.values())
    draw = Draw("What is shown?", Completion("A grey gradient."), ("A grey gradient.", "Nothing but grey."))
    try:
        if not isinstance(gate.backbone, Probed):
            gate.ask(Image.linear_gradient("L").convert("RGB"), draw.question)
        for method in METHODS.values():
            if not method.perturbs:
                gate.judge_draw(draw, method, GuardedPolicy(), Stopwatch())
    except Exception as error:
        # Safe to quote: the warm-up's frame and question are our own.
        raise SetupError(
            f"The models loaded but failed their warm-up: {type(error).__name__}: {error}"
        ) from error
    return gate


def device_works() -> bool:
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def _server_key(settings: Settings) -> str | None:
    return settings.backbone_api_key.get_secret_value() if settings.backbone_api_key else None


def _tuned(settings: Settings) -> tuple[Path, Manifest] | None:
    if settings.backbone_url:
        return None
    folder = ModelFiles(settings.models_dir).folder_holding(settings.backbone, TUNED_MANIFEST)
    return None if folder is None else (folder, read_manifest(folder))


def _loader(settings: Settings, dtype: str) -> Loader:
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    device = device_for(settings.profile or "cpu")
    return Loader(ModelFiles(settings.models_dir), device, dtype, cuda_graphs=settings.cuda_graphs)
