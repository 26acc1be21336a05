"""A frame and a question as chat messages."""

import base64
import re
from dataclasses import dataclass
from typing import Any

from PIL.Image import Image

from vqagate.data.media import as_jpeg

# The server's tokenizer is out of reach, so whatever is shaped like a control token gets a space in it:
# <image>, <|im_end|>, <__media__>, [img-0], [INST].
_CONTROL_TOKEN = re.compile(r"<(?=[^\s<>]{1,64}>)|\[(?=/?[A-Za-z_][\w-]{1,30}\])")


@dataclass(frozen=True)
class Prompt:
    system: str
    image_url: str
    question: str

    @classmethod
    def of(cls, system: str, frame: Image, question: str) -> "Prompt":
        image_url = f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(frame)).decode()}"
        return cls(system, image_url, _CONTROL_TOKEN.sub(r"\g<0> ", question))

    def messages(self, system_turn: bool) -> list[dict[str, Any]]:
        """The image comes before the question, so that a server can share its prefix between questions."""
        apart = system_turn and bool(self.system)
        text = self.question if apart or not self.system else f"{self.system}\n\n{self.question}"
        content = [
            {"type": "image_url", "image_url": {"url": self.image_url}},
            {"type": "text", "text": text},
        ]
        user = {"role": "user", "content": content}
        return [{"role": "system", "content": self.system}, user] if apart else [user]
