import random
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from tests.support.paths import ROOT
from tests.support.studies import command
from vqagate.review.marks import Mark
from vqagate.review.reviewer import Reviewer
from vqagate.store import AuditTrail, Entry, Filter
from vqagate.store.database import upgrade
from vqagate.store.sqlite import writing_engine


def opened(store):
    return closing(AuditTrail.open(store.get("database_url"), store.get("data_dir"), 36_500))


def mark(trail, decision, verdict, reference=None, reviewer=None):
    Reviewer(trail, reviewer).mark(decision, Mark(verdict=verdict, reference=reference))


def fill(trail, cases, count, seed=0):
    """Decisions of many lengths, with texts that databases mangle. It returns their frames, by id."""
    generator, frames = random.Random(seed), {}
    for number in range(count):
        id, case = generator.randbytes(16).hex(), cases[number % len(cases)]
        said = f"{id} \0 \\N \t é 😀 " + "word " * generator.randrange(200)
        entry = Entry(
            id=id,
            route="/v1/ask",
            case=case,
            question=f"{id} of {case}\n\\.\n?",
            evidence={"question": id, "most_likely_answer": said, "generated_answers": [id]},
            signals={"score": 0.1 + number},
            reply={"decision": "answer", "answer": id, "reasons": []},
            configuration={"seed": seed},
        )
        frames[id] = generator.randbytes(generator.randrange(100, 1500))
        trail.record(entry, frames[id])
    for id in generator.sample(list(frames), count // 3):
        mark(trail, id, "wrong", f"{id} was another")
    return frames


def rows_of(trail):
    rows = []
    while page := trail.find(Filter(order="oldest", limit=200, after=rows[-1].id if rows else None)):
        rows += page
    return rows


def on(store, *arguments, **settings):
    """A command, with that store's settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (store | settings).items():
            patch.setenv(f"VQAGATE_{name.upper()}", str(value))
        return command(*arguments)


def bytes_of(store, postgres):
    if "database_url" in store:
        return postgres.bytes_of(store["database_url"])
    # From another process, since closing a file here would drop this one's locks on it.
    return subprocess.check_output(["find", store["data_dir"], "-type", "f", "-exec", "cat", "{}", "+"])


def released_store(folder, version):
    """What a release stored. Formats 2 and 3 are the first release's records under their migrations."""
    folder.mkdir()
    with closing(sqlite3.connect(path := folder / "audit.sqlite3")) as connection:
        connection.executescript(
            (ROOT / f"tests/release/format-{4 if version == 4 else 1}/audit.sql").read_text()
        )
    with (engine := writing_engine(path)).begin() as connection:
        upgrade(connection, str(version))
    engine.dispose()
    return {"data_dir": folder}


@contextmanager
def reading_elsewhere(path):
    script = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('BEGIN')\n"
    script += "print(c.execute('SELECT count(*) FROM decisions').fetchone(), flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        yield
