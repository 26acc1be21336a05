"""Who may do what. It is decided from the headers alone, before any of the body is read."""

import base64
import hashlib
import hmac
from collections.abc import Iterable
from contextlib import suppress

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from vqagate.config.keys import key_digest, key_id
from vqagate.config.settings import Settings
from vqagate.core.errors import InputError, SetupError
from vqagate.server import paths
from vqagate.server.local import is_addressed_to_loopback, is_forwarded, is_from_a_page_elsewhere, is_loopback
from vqagate.server.service import Service

KEY_SUBPROTOCOL = "vqagate.key."


def require_keys_beyond_loopback(settings: Settings, address: str) -> None:
    if not (is_loopback(address) or settings.api_keys or settings.allow_no_keys):
        raise SetupError(
            f"Others can reach {address}, and no keys are set. Set VQAGATE_API_KEYS, or, on a network where "
            "anyone may ask, VQAGATE_ALLOW_NO_KEYS=true."
        )


class Access:
    def __init__(self, app: ASGIApp, service: Service, on_loopback: bool) -> None:
        self._app, self._service, self._on_loopback = app, service, on_loopback
        self._origins = service.settings.cors_origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" or (scope["type"] == "http" and not paths.is_public(scope["path"])):
            digest = scope["state"]["key_digest"] = hashlib.sha256(_key(scope)).digest()
            settings = self._service.settings
            is_caller = _is_among(digest, settings.api_keys)
            is_reviewer = _is_among(digest, settings.reviewer_keys)
            if paths.is_under(scope["path"], paths.AUDIT):
                self._check_reviewer(scope, is_caller, is_reviewer)
            else:
                self._check_caller(scope, has_key=is_caller or is_reviewer)
            scope["state"]["key_id"] = key_id(digest) if is_caller or is_reviewer else None
        await self._app(scope, receive, send)

    def _check_caller(self, scope: Scope, has_key: bool) -> None:
        headers, needs_key = Headers(scope=scope), bool(self._service.settings.api_keys)
        if needs_key and not has_key:
            raise no_key()
        must_be_local = self._on_loopback and not has_key and not self._service.settings.allow_no_keys
        if must_be_local and is_forwarded(scope):
            raise InputError(
                "caller_key_needed",
                "This request came through a proxy, or as HTTP/1.0, and the gate has no keys. Set "
                "VQAGATE_API_KEYS, or, on a network where anyone may ask, VQAGATE_ALLOW_NO_KEYS=true.",
            )
        # A browser sends another page's form, or opens its socket, without asking first.
        is_exposed_to_pages = scope["type"] == "websocket" or not needs_key
        if is_exposed_to_pages and not {"*", headers.get("origin")} & {*self._origins}:
            # Only a page is held to the name: a container on this machine calls the gate by another.
            is_rebound = must_be_local and "origin" in headers and not is_addressed_to_loopback(headers)
            if _is_foreign(headers) or is_rebound:
                raise InputError("origin_forbidden", "This page's origin is not in VQAGATE_CORS_ORIGINS.")

    def _check_reviewer(self, scope: Scope, is_caller: bool, is_reviewer: bool) -> None:
        headers, settings = Headers(scope=scope), self._service.settings
        if _is_foreign(headers):
            raise InputError("origin_forbidden", "Only the gate's own console may review from a browser.")
        if is_reviewer:
            return
        if not is_caller and (settings.api_keys or settings.reviewer_keys):
            raise no_key()
        # With no key of either kind, whoever is on this machine is the operator.
        if is_caller or not self._on_loopback or is_forwarded(scope):
            raise InputError("reviewer_key_needed", "This needs one of the keys in VQAGATE_REVIEWER_KEYS.")
        if not is_addressed_to_loopback(headers) or is_from_a_page_elsewhere(headers):
            raise InputError("origin_forbidden", "Without keys, reviews open only as localhost or 127.0.0.1.")


def _key(scope: Scope) -> bytes:
    """A browser can set no header on a WebSocket but its subprotocols, so one of those may hold the key."""
    scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return key.strip().encode()
    for offered in scope.get("subprotocols", ()):
        if offered.startswith(KEY_SUBPROTOCOL):
            with suppress(ValueError):
                return base64.urlsafe_b64decode(offered.removeprefix(KEY_SUBPROTOCOL) + "==")
    return b""


def _is_among(digest: bytes, keys: Iterable[SecretStr]) -> bool:
    """Digests have one length, and all are compared: the time tells neither how near, nor which."""
    digests = (key_digest(key) for key in keys)
    return sum(hmac.compare_digest(digest, each) for each in digests) > 0


def may_ask(digest: bytes, settings: Settings) -> bool:
    return not settings.api_keys or _is_among(digest, (*settings.api_keys, *settings.reviewer_keys))


def no_key() -> InputError:
    return InputError("key_invalid", "Send a valid key as Authorization: Bearer KEY.")


def _is_foreign(headers: Headers) -> bool:
    """Whether a browser sent it for a page of another origin. Browsers omit Sec-Fetch-Site on plain HTTP."""
    if site := headers.get("sec-fetch-site"):
        return site not in {"same-origin", "none"}
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers.get("host", "").lower()


class CallersCors(CORSMiddleware):
    """Lets the operator's origins ask. It never opens the audit trail to them."""

    def __init__(self, app: ASGIApp, origins: tuple[str, ...]) -> None:
        super().__init__(
            app,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],  # OpenAI's browser client sends a dozen of its own
            expose_headers=["X-Request-ID", "Retry-After", "X-Should-Retry"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_audit = paths.is_under(scope.get("path", ""), paths.AUDIT)
        await (self.app if is_audit else super().__call__)(scope, receive, send)
