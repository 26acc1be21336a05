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

from tests.support.weightless import ANSWER


def colour_of(body):
    url = body["messages"][-1]["content"][0]["image_url"]["url"]
    red, green, blue = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).getpixel((60, 60))
    return "blue" if blue > 128 else "red" if green < 128 else "yellow" if red > 128 else "green"


def text_of(body):
    return body["messages"][-1]["content"][1]["text"]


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
        self.answer = lambda body, seed: ANSWER
        self.finish_reason = "stop"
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
        if self.refuses(body) or (body["n"] > 1 and body["temperature"] == 0):
            return handler.send(400, {"error": {"message": text_of(body)}})
        body = {"seed": self.default_seed()} | body
        texts = [self._say(body, self.seed_of(body, index)) for index in range(self.choices(body))]
        choices = [{"message": {"content": text}, "finish_reason": self.finish_reason} for text in texts]
        return handler.send(200, {"choices": choices})

    def _say(self, body, seed):
        if "What color is this image" in text_of(body):
            return self.sees(body)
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
