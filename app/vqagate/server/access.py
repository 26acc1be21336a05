"""Who may do what. It is decided from the headers alone, before any of the body is read."""

import base64
import hashlib
import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from vqagate.config.settings import Settings
from vqagate.core.errors import InputError, SetupError
from vqagate.server import paths
from vqagate.server.service import Service

KEY_SUBPROTOCOL = "vqagate.key."


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_keys_beyond_loopback(settings: Settings, address: str) -> None:
    if not (is_loopback(address) or settings.api_keys or settings.allowno_keys):
        raise SetupError(
            f"Others can reach {address}, and no keys are set. Set VQAGATE_API_KEYS, or, on a network where "
            "anyone may ask, VQAGATE_ALLOW_NO_KEYS=true."
        )


class Access:
    def __init__(self, app: ASGIApp, service: Service, on_loopback: bool) -> None:
        self._app, self._service, self._on_loopback = app, service, on_loopback
        self._origins = service.settings.cors_origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_socket = scope["type"] == "websocket"
        if is_socket or (scope["type"] == "http" and not paths.is_public(scope["path"])):
            digest = scope["state"]["key_digest"] = hashlib.sha256(_key(scope)).digest()
            scope["state"]["key_id"] = self._check(scope["path"], Headers(scope=scope), digest, is_socket)
        await self._app(scope, receive, send)

    def _check(self, path: str, headers: Headers, digest: bytes, is_socket: bool) -> str | None:
        """The name of the key that was sent, if it is a known one."""
        keys = self._service.keys
        is_caller, is_reviewer = keys.callers.hold(digest), keys.reviewers.hold(digest)
        if paths.is_under(path, paths.AUDIT):
            self._check_reviewer(headers, is_caller, is_reviewer)
        elif keys.callers and not (is_caller or is_reviewer):
            raise no_key()
        elif (is_socket or not keys.callers) and not {"*", headers.get("origin")} & {*self._origins}:
            # A browser sends another page's form, or opens its socket, without asking first.
            is_open = self._on_loopback and not keys.callers
            is_rebound = is_open and "origin" in headers and not _names_loopback(headers)
            if _is_foreign(headers) or is_rebound:
                raise InputError("origin_forbidden", "This page's origin is not in VQAGATE_CORS_ORIGINS.")
        return digest.hex()[:8] if is_caller or is_reviewer else None

    def _check_reviewer(self, headers: Headers, is_caller: bool, is_reviewer: bool) -> None:
        if _is_foreign(headers):
            raise InputError("origin_forbidden", "Only the gate's own console may review from a browser.")
        # With no key of either kind, whoever reaches loopback is the operator.
        keys = self._service.keys
        if self._on_loopback and not keys.callers and not keys.reviewers:
            if _names_loopback(headers):
                return
            raise InputError("origin_forbidden", "Without keys, reviews open only as localhost or 127.0.0.1.")
        if is_reviewer:
            return
        if is_caller or not (keys.callers or keys.reviewers):
            raise InputError("reviewer_key_needed", "This needs one of the keys in VQAGATE_REVIEWER_KEYS.")
        raise no_key()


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


def no_key() -> InputError:
    return InputError("key_invalid", "Send a valid key as Authorization: Bearer KEY.")


def _names_loopback(headers: Headers) -> bool:
    """A page whose name has been rebound to 127.0.0.1 counts as the same origin, but for its name."""
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or "")
    return False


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
