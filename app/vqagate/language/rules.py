"""Names the rules that make a risk score. A calibration's bound holds only under those it was made with."""

import hashlib
import json
from functools import cache

from vqagate.language.vocabulary import table

# Raise it with any change to code that moves a score or a label. The word lists are covered by their digest.
_CODE_VERSION = 5
RULES = "guard_rules"  # its name in a configuration
_TABLES = ("examples", "languages", "replies", "scene", "vocabulary")


@cache
def rules_version(min_odds: float, withheld: tuple[str, ...]) -> str:
    """These two settings change which answers are served, as a rule does."""
    rules = json.dumps([*map(table, _TABLES), min_odds, sorted(withheld)])
    return f"{_CODE_VERSION}-{hashlib.sha256(rules.encode()).hexdigest()[:12]}"
