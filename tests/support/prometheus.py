import shutil
import subprocess
from contextlib import contextmanager

from tests.support.paths import ROOT, program
from tests.support.service import client_for, reserved_port


@contextmanager
def prometheus(gate, folder):
    """A real one, scraping `gate` with the shipped files. It gives a function from a query to its values."""
    # Only Compose's network resolves the name "gate".
    shipped = (ROOT / "docker/prometheus.yml").read_text()
    (folder / "prometheus.yml").write_text(shipped.replace("gate:8000", f"127.0.0.1:{gate.base_url.port}"))
    shutil.copy(ROOT / "docker/alerts.yml", folder)
    port = reserved_port()
    flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with subprocess.Popen([program("prometheus"), *flags], cwd=folder) as process, client_for(port) as api:

        def query(expression):
            reply = api.get("/api/v1/query", params={"query": expression})
            assert reply.status_code != 400, reply.text
            return reply.is_success and [float(each["value"][1]) for each in reply.json()["data"]["result"]]

        try:
            yield query
        finally:
            process.terminate()
