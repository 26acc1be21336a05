"""A live session over a WebSocket."""
