from typing import Annotated

import typer

from vqagate.cli.common import ConfigOption


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    config: ConfigOption = None,
) -> None:
    """Run the HTTP service."""
    from vqagate.server.run import run_server

    run_server(config, host, port)
