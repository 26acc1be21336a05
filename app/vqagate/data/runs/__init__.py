"""Run files: recording them, and reading them back."""
