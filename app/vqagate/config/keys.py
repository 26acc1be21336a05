"""Callers' and reviewers' keys, as the settings give them: alone, or a reviewer's after a name."""

import hashlib
import re
from collections.abc import Iterable

from pydantic import SecretStr

# A key holds no space, so no part of one is taken for a name.
_AFTER_NAME = ": "


def fits_a_header(key: SecretStr, may_be_named: bool) -> bool:
    name = rf"(\S.{{0,59}}{_AFTER_NAME})?" if may_be_named else ""
    return bool(re.fullmatch(f"{name}[!-~]+", key.get_secret_value()))


def key_digest(key: SecretStr) -> bytes:
    """Without the name before it."""
    return hashlib.sha256(key.get_secret_value().rpartition(_AFTER_NAME)[2].encode()).digest()


def key_id(digest: bytes) -> str:
    """The digits under which records name a key."""
    return digest.hex()[:8]


def names_by_key_id(keys: Iterable[SecretStr]) -> dict[str, str]:
    names = {key_id(key_digest(key)): key.get_secret_value().rpartition(_AFTER_NAME)[0] for key in keys}
    return {digits: name for digits, name in names.items() if name}
