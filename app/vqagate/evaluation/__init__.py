"""Data sets, runs, labels, metrics and reports: what `generate` and `evaluate` do."""
