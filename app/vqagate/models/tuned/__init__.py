"""Backbones that `vqagate finetune` made, loaded from their folders (docs/guides/finetuning.md)."""
