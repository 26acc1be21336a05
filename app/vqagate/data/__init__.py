"""What users bring and keep: frames, data sets, runs and the audit store."""
