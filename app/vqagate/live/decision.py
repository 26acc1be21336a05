"""What a live session tells its caller."""

from typing import Literal

from pydantic import Field

from vqagate.core.decision import Decision
from vqagate.core.view import NoView


class LiveDecision(Decision):
    """It replaces the last one of its `watch`. Its `id` stays the same while what is shown does."""

    type: Literal["decision"] = "decision"
    watch: str
    question: str
    time: float = Field(description="Of the frame, in the stream's seconds.")
    age_ms: float = Field(description="Of that frame, with the delays on its way that the gate can tell.")
    expires_ms: float = Field(description="How much longer it may be shown, unless another replaces it.")
    held_ms: float = Field(0, description="How far before `time` a frame was last sure of this answer.")
    view: NoView | None = Field(None, description="The cause of `no_view`.")
