"""What /docs fills its forms with. Each is a request that works as it stands."""

import base64
from typing import Any

from vqagate.data.media import as_jpeg
from vqagate.data.media.drawn import drawn_frame

QUESTION = "Where is the grasper located?"
ANSWER = "The grasper is at the top left."
_FRAME = f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(drawn_frame(size=(32, 32)))).decode()}"

ASK: dict[str, Any] = {"question": QUESTION, "image": _FRAME}
# As the form starts. /docs takes any difference for the user's own, and carries it over into the JSON body.
ASK_FORM: dict[str, Any] = {"image": "", "question": QUESTION, "frame_index": ""}
SCORE: dict[str, Any] = {"question": QUESTION, "answer": ANSWER, "samples": [ANSWER] * 5}
CHAT: dict[str, Any] = {
    "messages": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": QUESTION},
                {"type": "image_url", "image_url": {"url": _FRAME}},
            ],
        }
    ]
}
