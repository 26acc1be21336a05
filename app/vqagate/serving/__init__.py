"""The model worker, metrics and logs."""
