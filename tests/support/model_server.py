"""An OpenAI-compatible server on loopback, with the faults that real ones have."""

import base64
import io
import json
import random
import threading
from collections import deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

from tests.support.weightless import ANSWER, PROBE


def colour_of(body):
    url = body["messages"][-1]["content"][0]["image_url"]["url"]
    red, green, blue = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).getpixel((60, 60))
    return "blue" if blue > 128 else "red" if green < 128 else "yellow" if red > 128 else "green"


def text_of(body):
    return body["messages"][-1]["content"][1]["text"]


def _marked(opening, closing):
    return lambda thought, said: {"content": opening + thought + (closing + said if said else "")}


# From a thought, and the answer if it was reached, to a message.
THINKING = {
    "tags": _marked("<think>", "</think>\n\n"),
    "closing tag": _marked("", "\n</think>\n"),
    "medgemma": _marked("<unused94>thought\n", "<unused95>"),
    "reasoning_content": lambda thought, said: {"content": said, "reasoning_content": thought},
    "reasoning": lambda thought, said: {"content": said or "", "reasoning": thought},
    "parts": lambda thought, said: {
        "content": [
            {"type": "thinking", "thinking": [{"type": "text", "text": thought}]},
            {"type": "reasoning", "text": thought},
            {"type": "text", "text": said or ""},
        ]
    },
    "hidden": lambda thought, said: {"content": said or ""},
}


class ModelServer:
    """It may be changed while it runs. `script` holds functions that reply in its place, once each."""

    def __init__(self, **quirks):
        self.models = ["vlm"]
        self.key = None
        self.refuses = lambda body: False
        self.choices = lambda body: body["n"]
        self.seed_of = lambda body, index: body["seed"] + index
        self.default_seed = lambda: random.randrange(2**40)
        self.sees = colour_of
        self.finds = "Yes."  # when it is asked whether a thing is visible
        self.answer = lambda body, seed: ANSWER
        self.finish_reason = "stop"
        self.obeys_top_k = True
        self.logprobs = None  # or a function of the request and the reply
        self.answers_to = lambda name: True
        self.thinks = lambda body: None  # one of THINKING
        self.thought_words = 60
        self.down = False
        self.script = deque()
        self.asked, self.headers = [], []  # `asked` leaves out the probes
        self.released = threading.Event()
        vars(self).update(quirks)

    def respond(self, handler, body):
        self.headers.append(handler.headers)
        if self.down:
            return None
        if self.key and handler.headers["Authorization"] != f"Bearer {self.key}":
            return handler.send(401, {})
        if body is None:
            listed = {"data": [{"id": name} for name in self.models or ()]}
            return handler.send(404 if self.models is None else 200, listed)
        if "this image" not in text_of(body):
            self.asked.append(body)
            with suppress(IndexError):
                return self.script.popleft()(handler)
        if self.refuses(body) or (body["n"] > 1 and body.get("temperature") == 0):
            return handler.send(400, {"error": {"message": text_of(body)}})
        if not self.answers_to(body["model"]):
            return handler.send(404, {"error": {"code": "DeploymentNotFound"}})
        body = {"seed": self.default_seed()} | body
        greedy = self.obeys_top_k and body.get("top_k") == 1
        seeds = [0 if greedy else self.seed_of(body, index) for index in range(self.choices(body))]
        return handler.send(
            200, {"model": "base-2026", "choices": [self._choice(body, seed) for seed in seeds]}
        )

    def _choice(self, body, seed):
        """A word is a token, and a thought speaks of the wrong colour and the wrong side."""
        said = self._say(body, seed)
        if (form := self.thinks(body)) is None:
            odds = self.logprobs if body.get("logprobs") else None
            odds = odds(body, said) if callable(odds) else odds
            return {"message": {"content": said}, "finish_reason": self.finish_reason, "logprobs": odds}
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        thought = ["Red", "or", "blue,", "right", "bottom?", str(seed), *["hmm"] * self.thought_words]
        whole = len(thought) < limit
        message = THINKING[form](" ".join(thought[:limit]), said if whole else None)
        return {"message": message, "finish_reason": self.finish_reason if whole else "length"}

    def _say(self, body, seed):
        if "What color is this image" in text_of(body):
            return self.sees(body)
        if text_of(body).endswith(PROBE):
            return self.finds
        if "story" in text_of(body):
            return f"Once upon {random.Random(seed).random()}"
        return self.answer(body, seed)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.model.respond(self, None)

    def do_POST(self):
        with suppress(OSError, json.JSONDecodeError):  # the gate has given up on this request
            self.server.model.respond(self, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def send(self, status, body, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(data)} | headers
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def model_server(**quirks):
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.model = model = ModelServer(**quirks)
        model.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield model
        finally:
            model.released.set()
            server.shutdown()
