"""Whether an answer addresses its question, and whether the samples mean the same (docs/policies.md)."""

from vqagate.guard.findings import Fault, Review
from vqagate.guard.review import review
from vqagate.guard.rules import RULES, rules_version

__all__ = ["RULES", "Fault", "Review", "review", "rules_version"]
