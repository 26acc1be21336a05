"""Whether an answer addresses its question, and whether the samples mean the same (docs/policies.md)."""

from vqagate.guard.findings import Fault, Review
from vqagate.guard.review import RULES_VERSION, review

__all__ = ["RULES_VERSION", "Fault", "Review", "review"]
