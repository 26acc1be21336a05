"""The keys in force. They are replaced whole when they are renewed."""

import hashlib
import hmac
from collections.abc import Iterable

from pydantic import SecretStr

from vqagate.config.settings import Settings


class _Keys:
    def __init__(self, keys: Iterable[SecretStr]) -> None:
        self._digests = [hashlib.sha256(key.get_secret_value().encode()).digest() for key in keys]

    def __bool__(self) -> bool:
        return bool(self._digests)

    def hold(self, digest: bytes) -> bool:
        """Digests have one length, and all are compared: the time tells neither how near, nor which."""
        return sum(hmac.compare_digest(digest, each) for each in self._digests) > 0


class Keys:
    def __init__(self, settings: Settings) -> None:
        self.callers, self.reviewers = _Keys(settings.api_keys), _Keys(settings.reviewer_keys)

    def may_ask(self, digest: bytes) -> bool:
        return not self.callers or self.callers.hold(digest) or self.reviewers.hold(digest)
