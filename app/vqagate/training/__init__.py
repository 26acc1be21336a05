"""From labelled frames to a backbone's folder (docs/guides/finetuning.md)."""
