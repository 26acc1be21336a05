"""From settings to models. Each function imports what it builds, because torch takes seconds to import."""

import re
import sys
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vqagate.config.settings import Settings
from vqagate.core.aligners import Aligners
from vqagate.core.backbone import BaseBackbone, Paraphraser
from vqagate.core.errors import SetupError
from vqagate.core.log import log
from vqagate.models.custom import CustomBackbone
from vqagate.models.runtime.files import TUNED_MANIFEST, ModelFiles, weights_digest
from vqagate.models.tuned.manifest import Manifest, read_manifest

if TYPE_CHECKING:
    from vqagate.models.runtime.loading import Loader


def gpu_note() -> str | None:
    from vqagate.models.runtime.gpu import why_gpu_is_unused

    return why_gpu_is_unused()


def resolve(settings: Settings) -> Settings:
    """The settings with the profile that fits this machine, unless they name one, and its models."""
    if (profile := settings.profile) is None:
        from vqagate.models.runtime.gpu import fits_gpu_profile

        profile = "gpu" if fits_gpu_profile() else "cpu"
        if cause := gpu_note():
            log.warning("gpu_unused", cause=cause)
    settings = settings.with_profile(profile)
    if (tuned := _tuned(settings)) is None:
        return settings
    # A fine-tuned backbone gets the prompt that it was trained with, and only `lora` reads one at all.
    design = tuned[1].design
    if design.architecture == "lora" and "system_prompt" in settings.model_fields_set:
        return settings
    return settings.model_copy(update={"system_prompt": design.system_prompt})


def resolve_for_generating(settings: Settings) -> Settings:
    """As `resolve`, and a model server is asked for its model's name if the settings give none."""
    settings = resolve(settings)
    if not settings.backbone_url or settings.backbone:
        return settings
    from vqagate.models.remote import only_model

    return settings.model_copy(update={"backbone": only_model(settings.backbone_url, _server_key(settings))})


def require_specialist(settings: Settings) -> None:
    """Before anything is loaded, since a general model's name would start a download."""
    tuned = _tuned(settings)
    if tuned is None or tuned[1].format_version == 1:
        raise SetupError(
            f"VQAGATE_SPECIALIST must name a folder from `vqagate finetune` that lists its questions, and "
            f"{settings.backbone} {'is too old to. Train it again' if tuned else 'is none'}."
        )


def build_backbone(settings: Settings) -> BaseBackbone:
    settings = resolve_for_generating(settings)
    if url := settings.backbone_url:
        from vqagate.models.remote import RemoteBackbone

        timing = settings.probe_seconds, settings.thinking_tokens, settings.samples, settings.deadline_seconds
        return RemoteBackbone(url, _server_key(settings), settings.backbone, settings.system_prompt, *timing)
    if re.fullmatch(r"[\w.]{2,}:\w+", settings.backbone):
        return CustomBackbone.named(settings.backbone)
    options = (_loader(settings, settings.dtype), settings.system_prompt, settings.frame_cache_bytes)
    if (tuned := _tuned(settings)) is None:
        from vqagate.models.local import LocalBackbone

        return LocalBackbone.load(settings.backbone, *options)
    from vqagate.models.tuned.opening import open_backbone

    return open_backbone(tuned[0], tuned[1], *options)


def build_paraphraser(settings: Settings) -> Paraphraser:
    from vqagate.models.paraphraser import LocalParaphraser

    settings = resolve(settings)
    return LocalParaphraser.load(settings.paraphraser, _loader(settings, settings.dtype))


def lazy_aligners(settings: Settings) -> Aligners:
    resolved = cache(partial(resolve, settings))
    digest = cache(lambda role: identify(resolved(), role))
    return Aligners(lambda role: build_aligner(resolved(), role), digest)


def build_aligner(settings: Settings, role: str) -> Any:
    name, loader = settings.aligner_models[role], _loader(settings, settings.aligner_dtype)
    kept = settings.aligner_cache_entries if settings.fast_paths else 0
    if role in {"embedding", "multilingual"}:
        from vqagate.models.aligners.embedding import EmbeddingAligner

        return EmbeddingAligner.load(name, loader, kept)
    from vqagate.models.aligners.pairs import CrossEncoderAligner, EntailmentAligner, PairClassifier

    classifier = PairClassifier.load(name, loader)
    return EntailmentAligner(classifier, kept) if role == "entailment" else CrossEncoderAligner(classifier)


def identify(settings: Settings, role: str) -> str:
    """It reads the weights."""
    name, loader = settings.aligner_models[role], _loader(settings, settings.aligner_dtype)
    with loader.locating(name, None) as (folder, dtype):
        return f"{weights_digest(folder)} in {str(dtype).removeprefix('torch.')}"


def training_loader(settings: Settings) -> "Loader":
    """On any GPU that there is, even one too small for the gpu profile, unless the profile is cpu."""
    from vqagate.models.runtime.gpu import can_use_gpu

    if settings.profile is None and not can_use_gpu() and (cause := gpu_note()):
        log.warning("gpu_unused", cause=cause)
    return _loader(settings.with_profile("gpu" if can_use_gpu() else "cpu"), settings.dtype)


def _server_key(settings: Settings) -> str | None:
    return settings.backbone_api_key.get_secret_value() if settings.backbone_api_key else None


def _tuned(settings: Settings) -> tuple[Path, Manifest] | None:
    if settings.backbone_url:
        return None
    folder = ModelFiles(settings.models_dir).folder_holding(settings.backbone, TUNED_MANIFEST)
    return None if folder is None else (folder, read_manifest(folder))


def _loader(settings: Settings, dtype: str) -> "Loader":
    import transformers

    from vqagate.models.runtime.gpu import device_for
    from vqagate.models.runtime.loading import Loader

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    device = device_for(settings.profile or "cpu")
    options = settings.fast_paths, settings.cuda_graphs, settings.max_image_tokens
    return Loader(ModelFiles(settings.models_dir), device, dtype, *options)
