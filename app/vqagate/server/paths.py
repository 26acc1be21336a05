"""The paths that middleware must tell apart before any route is chosen."""

ASK, SCORE, CHAT, MODELS = "/v1/ask", "/v1/score", "/v1/chat/completions", "/v1/models"
LIVE, PREVIEW = "/v1/live", "/v1/preview"
AUDIT, CONSOLE_FILES, DOCS_FILES = "/v1/audit", "/console", "/static-offline-docs"

DECIDING = {ASK, SCORE, CHAT}
ADMITTED = {*DECIDING, PREVIEW}
POLLED = {"/healthz", "/readyz", "/metrics"}


def is_under(path: str, *folders: str) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


def is_public(path: str) -> bool:
    """None of these holds patient data or reaches a model. Every other path needs a key."""
    return path in {"/", "/docs", "/openapi.json", *POLLED} or is_under(path, CONSOLE_FILES, DOCS_FILES)


def is_openai(path: str) -> bool:
    return is_under(path, "/v1/chat", MODELS, "/v1/responses", "/v1/completions")
