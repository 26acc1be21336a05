import os
import select
import shutil
import socket
import subprocess
import tempfile
import threading
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.support.paths import program
from tests.support.service import reserved_port


class Postgres:
    def __init__(self, folder):
        self._folder, self._port, self.data = folder, reserved_port(), Path(folder, "data")
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=gate", "--encoding=UTF8", "--locale=C")

    def start(self):
        # Without fsync, only a crash of the whole machine would lose anything.
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", f"{self._folder}/log")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self, encoding="UTF8"):
        name, server = f"test_{uuid.uuid4().hex}", f"postgresql://gate@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        return f"{server}/{name}"

    @contextmanager
    def frozen(self):
        first = psutil.Process(int((self.data / "postmaster.pid").read_text().split()[0]))
        first.suspend()
        processes = [first, *first.children()]
        try:
            for each in processes:
                with suppress(psutil.NoSuchProcess):
                    each.suspend()
            yield
        finally:
            for each in processes:
                with suppress(psutil.NoSuchProcess):
                    each.resume()

    def bytes_of(self, url):
        """Every file of that database, with its statistics and whatever a failed transaction left."""
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CHECKPOINT")
            [oid] = connection.execute(
                "SELECT oid FROM pg_database WHERE datname = current_database()"
            ).fetchone()
        found = []
        for path in (self.data / "base" / str(oid)).iterdir():
            with suppress(FileNotFoundError):
                found.append(path.read_bytes())
        return b"".join(found)

    def _run(self, name, *arguments):
        command = [program(name), "-D", f"{self._folder}/data", *arguments]
        subprocess.check_call(command, user=self._user, cwd=self._folder, stdout=subprocess.DEVNULL)


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()


def execute(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        return [connection.execute(each) for each in statements][-1]


class Proxy:
    """While `loses_replies` is set, a connection that commits never hears again, and stays open."""

    def __init__(self, url):
        self._listener, self.loses_replies = socket.create_server(("127.0.0.1", 0)), False
        port = url.rpartition(":")[2].partition("/")[0]
        self._server, self.url = (
            ("127.0.0.1", int(port)),
            url.replace(f":{port}/", f":{self._listener.getsockname()[1]}/"),
        )
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        is_deaf = False
        with client, socket.create_connection(self._server) as server, suppress(OSError):
            while data := (source := select.select([client, server], [], [])[0][0]).recv(2**16):
                if source is client:
                    is_deaf |= self.loses_replies and b"COMMIT" in data
                    server.sendall(data)
                elif not is_deaf:
                    client.sendall(data)
