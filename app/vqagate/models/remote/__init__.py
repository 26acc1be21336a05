"""An OpenAI-compatible server as the backbone."""

from vqagate.models.remote.backbone import RemoteBackbone, only_model

__all__ = ["RemoteBackbone", "only_model"]
