import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.paths import program
from tests.support.service import free_port


class Postgres:
    def __init__(self, folder):
        self._folder, self._port, self.data = folder, free_port(), Path(folder, "data")
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=gate", "--encoding=UTF8", "--locale=C")

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder}"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", f"{self._folder}/log")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        name, server = f"test_{uuid.uuid4().hex}", f"postgresql://gate@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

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
