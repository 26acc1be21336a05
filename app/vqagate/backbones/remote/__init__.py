"""An OpenAI-compatible server as the backbone."""

from vqagate.backbones.remote.backbone import RemoteBackbone, only_model

__all__ = ["RemoteBackbone", "only_model"]
