"""`WS /v1/live`. The key and the origin are checked before it, as for every route."""

from fastapi import APIRouter, WebSocket

from vqagate.core.errors import UnavailableError
from vqagate.server import paths
from vqagate.server.live.connection import Connection
from vqagate.server.service import CurrentService

SUBPROTOCOL = "vqagate"
router = APIRouter()


@router.websocket(paths.LIVE)
async def live(socket: WebSocket, service: CurrentService) -> None:
    service.require_ready()
    if service.sessions >= service.settings.max_sessions:
        raise UnavailableError("overloaded", f"{service.sessions} live sessions are already open.")
    connection = Connection(socket, service, service.startup.require_gate())
    service.sessions += 1
    try:
        await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope.get("subprotocols", ()) else None)
        await connection.run()
    finally:
        service.sessions -= 1
