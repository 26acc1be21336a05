"""Settings to objects. Importing this loads torch and transformers, which takes seconds."""

import sys
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import structlog
import transformers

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
from vqagate.media.drawn import drawn_frame
from vqagate.policies import build_policy
from vqagate.records import Aligners, Backbone, Completion, Draw, Paraphraser, Probed
from vqagate.runtime.files import TUNED_MANIFEST, ModelFiles, weights_digest
from vqagate.runtime.gpu import can_use_gpu, device_for, fits_gpu_profile
from vqagate.runtime.gpu import device_works as device_works
from vqagate.runtime.gpu import why_gpu_is_unused as why_gpu_is_unused
from vqagate.runtime.loading import Loader
from vqagate.settings import Settings

log = structlog.get_logger("vqagate")


def resolve(settings: Settings) -> Settings:
    """The settings with the profile that fits this machine, unless they name one, and its models."""
    if settings.profile is None and (cause := why_gpu_is_unused()):
        log.warning("gpu_unused", cause=cause)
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
    require_same(policy.calibration, describe_settings(settings, perturbs=True))
    return certified(_assemble(settings, policy, methods, [*methods, *also_scores_with]), policy, settings)


def certified(gate: Gate, policy: CalibratedPolicy, settings: Settings) -> Gate:
    """The gate with its certificate. It raises if the calibration belongs to another configuration."""
    described = describe_settings(settings, perturbs=True)
    scoring = describe_scoring(settings, gate.aligners, policy.methods)
    current = described | describe_backbone(gate.backbone) | scoring
    if isinstance(gate.backbone, Probed):
        # The server may be down now, so each probe compares this instead.
        del current["dialect"]
        gate.backbone.required_dialect = (policy.calibration.configuration or {}).get("dialect")
    require_same(policy.calibration, current)
    for note in policy.notes:
        log.warning("calibration_note", note=note)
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
    backbone, aligners = build_backbone(settings), build_aligners(settings, scores_with)
    paraphraser = build_paraphraser(settings) if any(method.perturbs for method in draws_for) else None
    return gate_of(settings, policy, backbone, aligners, paraphraser)


def gate_of(
    settings: Settings,
    policy: Policy,
    backbone: Backbone,
    aligners: Aligners,
    paraphraser: Paraphraser | None,
) -> Gate:
    method = METHODS[settings.method]
    gate = Gate(
        backbone,
        aligners,
        settings.sampling,
        method,
        policy,
        paraphraser,
        stops_early=settings.early_stopping,
    )
    for model, path in gate.fast_paths:
        if path.state == "failed":
            log.warning("fast_path_failed", model=model, path=path.name, cause=path.detail)
    return gate


def build_backbone(settings: Settings) -> Backbone:
    settings = resolve_for_drawing(settings)
    if url := settings.backbone_url:
        from vqagate.backbones.remote import RemoteBackbone  # a slow import that only this needs

        key, prompt = _server_key(settings), settings.system_prompt
        return RemoteBackbone(
            url, key, settings.backbone, prompt, settings.probe_seconds, settings.thinking_tokens
        )
    options = (_loader(settings, settings.dtype), settings.system_prompt, settings.frame_cache_bytes)
    if (tuned := _tuned(settings)) is None:
        return LocalBackbone.load(settings.backbone, *options)
    from vqagate.backbones.tuned.backbone import TunedBackbone  # a slow import that only this needs

    folder, manifest = tuned
    return TunedBackbone(folder, manifest, *options)


def training_loader(settings: Settings) -> Loader:
    """On any GPU that there is, even one too small for the gpu profile, unless the profile is cpu."""
    if settings.profile is None and not can_use_gpu() and (cause := why_gpu_is_unused()):
        log.warning("gpu_unused", cause=cause)
    return _loader(settings.with_profile("gpu" if can_use_gpu() else "cpu"), settings.dtype)


def build_paraphraser(settings: Settings) -> Paraphraser:
    return LocalParaphraser.load(settings.paraphraser, _loader(settings, settings.dtype))


def build_aligners(settings: Settings, methods: Collection[Method]) -> Aligners:
    settings = resolve(settings)
    needed = [role for role in settings.aligner_models if any(role in each.aligners for each in methods)]
    return aligners_of(settings, {role: build_aligner(settings, role) for role in needed})


def build_aligner(settings: Settings, role: str) -> Any:
    name, loader = settings.aligner_models[role], _loader(settings, settings.aligner_dtype)
    kept = settings.aligner_cache_entries if settings.fast_paths else 0
    if role == "entailment":
        return EntailmentAligner(PairClassifier.load(name, loader), kept)
    if role == "cross_encoder":
        return CrossEncoderAligner(PairClassifier.load(name, loader))
    from vqagate.aligners.embedding import EmbeddingAligner  # a slow import that only this needs

    return EmbeddingAligner.load(name, loader, kept)


def aligners_of(settings: Settings, models: dict[str, Any]) -> Aligners:
    loader = _loader(settings, settings.aligner_dtype)

    @cache  # it reads the weights
    def identify(role: str) -> str:
        with loader.locating(settings.aligner_models[role], None) as (folder, dtype):
            return f"{weights_digest(folder)} in {str(dtype).removeprefix('torch.')}"

    fast_paths = {role: model.fast_paths for role, model in models.items()}
    return Aligners(**models, identify=identify, fast_paths=fast_paths)


def build_warm_gate(settings: Settings) -> Gate:
    """The service's gate: every aligner is resident, and every model has run once."""
    gate = _build_gate(settings, SCORES.values())
    draw = Draw("What is shown?", Completion("Coloured discs."), ("Coloured discs.", "Three circles."))
    try:
        if not isinstance(gate.backbone, Probed):
            gate.ask(drawn_frame(), draw.question)
        for method in METHODS.values():
            if not method.perturbs:
                gate.judge_draw(draw, method, GuardedPolicy(), Stopwatch())
    except Exception as error:
        # Safe to quote: the warm-up's frame and question are our own.
        raise SetupError(
            f"The models loaded but failed their warm-up: {type(error).__name__}: {error}"
        ) from error
    return gate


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
    return Loader(ModelFiles(settings.models_dir), device, dtype, settings.fast_paths, settings.cuda_graphs)
