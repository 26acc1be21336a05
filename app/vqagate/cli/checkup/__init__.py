"""Checks an installation on frames and questions of its own (docs/guides/deployment.md)."""
