"""What the routes share."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from vqagate.serving.metrics import Metrics
from vqagate.serving.worker import ModelWorker


@dataclass(frozen=True)
class Service:
    worker: ModelWorker
    metrics: Metrics = field(default_factory=Metrics)
    # Apart from the model worker, so that a bad image is refused while the models are busy.
    # One thread, because a 50-megapixel image takes hundreds of megabytes to decode.
    frame_reader: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "vqagate-frames"))


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]
