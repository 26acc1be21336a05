"""Backbones that `vqagate finetune` made, loaded from their folders (docs/finetuning.md)."""
