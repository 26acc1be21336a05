"""The audit trail: every decision, its reviews, and the frames that are kept."""

from vqagate.data.store.entries import ConfigurationUse, Entry, Filter, HumanReview, Stored, Verdict
from vqagate.data.store.trail import AuditTrail

__all__ = ["AuditTrail", "ConfigurationUse", "Entry", "Filter", "HumanReview", "Stored", "Verdict"]
