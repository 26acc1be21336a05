"""From labelled frames to a backbone's folder (docs/finetuning.md)."""
