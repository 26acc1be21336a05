"""From a fine-tuned folder, of any format, to its backbone."""

from pathlib import Path

from vqagate.models.runtime.loading import Loader
from vqagate.models.tuned.backbone import TunedBackbone
from vqagate.models.tuned.choosing import CompactBackbone
from vqagate.models.tuned.manifest import Manifest
from vqagate.models.tuned.writing import WritingBackbone


def open_backbone(
    folder: Path, manifest: Manifest, loader: Loader, system_prompt: str, cache_bytes: int
) -> TunedBackbone:
    if manifest.design.members:
        return CompactBackbone(folder, manifest, loader, cache_bytes)
    return WritingBackbone(folder, manifest, loader, system_prompt, cache_bytes)
