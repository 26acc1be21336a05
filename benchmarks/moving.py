"""Moves a large store to PostgreSQL, kills the command halfway, runs it again, and compares every id.

python benchmarks/moving.py postgresql://USER@HOST/EMPTY_DATABASE
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psycopg
from common import machine, verdict
from starvation import multiply

from vqagate.store import AuditTrail, Entry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--decisions", type=int, default=100_000)
    arguments = parser.parse_args()
    print(machine())
    with (
        tempfile.TemporaryDirectory(dir=".") as folder,
        psycopg.connect(arguments.url, autocommit=True) as target,
    ):
        evidence = {"generated_answers": ["grasper is located at left top " * 5] * 20}
        reply = {"decision": "answer", "reasons": []}
        first = Entry(
            id="0", route="", question="", evidence=evidence, signals={}, reply=reply, configuration={}
        )
        with closing(AuditTrail.open(None, Path(folder), 1)) as trail:
            trail.record(first)
        multiply(Path(folder), arguments.decisions)
        command = [sys.executable, "-m", "vqagate", "migrate", "--to", arguments.url]
        env, moved, began = os.environ | {"VQAGATE_DATA_DIR": folder}, 0, time.perf_counter()
        with subprocess.Popen(command, env=env) as mover:
            while moved < arguments.decisions / 2 and mover.poll() is None:
                time.sleep(0.1)
                copied = "SELECT coalesce(max(tuples_processed), 0) FROM pg_stat_progress_copy"
                [moved] = target.execute(copied).fetchone()
            mover.kill()
        print(f"Killed after {moved} decisions.", flush=True)
        subprocess.check_call(command, env=env)
        print(f"Both runs took {time.perf_counter() - began:.0f} s.")
        with closing(sqlite3.connect(Path(folder, "audit.sqlite3"))) as source:
            ids = [sorted(each.execute("SELECT id, number FROM decisions")) for each in (source, target)]
        print(f"None of {len(ids[0])} lost, and none twice:", verdict(ids[0] == ids[1]))


if __name__ == "__main__":
    main()
