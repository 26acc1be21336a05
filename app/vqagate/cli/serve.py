from typing import Annotated

import typer

from vqagate.cli.common import ConfigOption


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    config: ConfigOption = None,
) -> None:
    """Run the HTTP service."""
    from vqagate.api.server import run_server
    from vqagate.serving.loaded import Loaded
    from vqagate.settings import load_settings

    settings = load_settings(config)

    def load() -> Loaded:
        from vqagate import wiring

        resolved = wiring.resolve_for_drawing(settings)
        gpu_note = None if settings.profile else wiring.why_gpu_is_unused()
        return Loaded(wiring.build_warm_gate(resolved), resolved, wiring.device_works, gpu_note)

    run_server(settings, host, port, load)
