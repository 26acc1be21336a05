"""Random lives of a store, held against a simple model of it.

Each step runs in a process of its own, which ends by `kill -9`: at a random one of its statements, commits
and changes of files, or else when it is done. `LIFE_STEPS=400 LIFE_SEED=3 pytest` gives a longer life.
"""

import copy
import multiprocessing
import os
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

import pytest
from sqlalchemy import Engine, event

from tests.support.paths import program
from tests.support.postgres import execute
from tests.support.service import eventually
from tests.support.stores import bytes_of, on, opened
from vqagate.review.marks import Mark
from vqagate.review.reviewer import Reviewer
from vqagate.store import Entry, Filter
from vqagate.store.erasing import erasures_made

STEPS, SEED = int(os.environ.get("LIFE_STEPS", 45)), int(os.environ.get("LIFE_SEED", 0))
CASES = {"Müller": ["Müller", "MU\u0308LLER"], "op2": ["op2"], "op3": ["op3"], None: [None]}
START = datetime.now(UTC).replace(microsecond=0)


@dataclass
class Decision:
    case: str | None
    minute: int
    marks: dict = field(default_factory=dict)  # by reviewer: the verdict and the note
    settlement: tuple | None = None  # its verdict, its note, and the verdicts that it settled

    def verdicts(self):
        return {who: verdict for who, (verdict, _) in self.marks.items() if verdict}

    def seen(self):
        now, finding = self.verdicts(), None
        if self.settlement:
            verdict, note, then = self.settlement
            if all(now.get(who) in {then.get(who), verdict} for who in self.marks):
                finding = verdict, note
        kinds = set(now.values())
        finding = finding or ("disputed" if len(kinds) > 1 else min(kinds, default="unreviewed"), None)
        return {who: self.marks[who] for who in now}, *finding


def killed_at(moment, job):
    """Whether the job was done before the kill."""

    def run():
        steps = count()

        def step(*_):
            if next(steps) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        for name in ("before_cursor_execute", "commit"):
            event.listen(Engine, name, step)
        sys.addaudithook(lambda name, _: name in {"os.rename", "os.remove", "sqlite3.connect"} and step())
        left_open = job()  # noqa: F841
        os._exit(0)

    (process := multiprocessing.get_context("fork").Process(target=run)).start()
    process.join()
    assert process.exitcode in {0, -signal.SIGKILL}
    return process.exitcode == 0


class Life:
    def __init__(self, store, postgres, folder, random):
        self.store, self.postgres, self.folder, self.random = store, postgres, folder, random
        self.decisions, self.erasures, self.backups, self.erased = {}, [], [], set()
        self.numbers, self.kills = count(), Counter()
        opened(store).thing.close()

    def stored(self):
        with opened(self.store) as trail:
            rows = Reviewer(trail, "nobody").find(Filter(order="oldest", limit=200))
            assert all(trail.frame(it.id) == f"secret-{it.id}".encode() for it in rows)
        return {
            it.id: (
                {mark.reviewer: (mark.verdict, mark.reference) for mark in it.other_marks},
                it.finding,
                it.review.reference if it.settled else None,
            )
            for it in rows
        }

    def holds(self, decisions):
        return self.stored() == {id: each.seen() for id, each in decisions.items()}

    def attempt(self, name, job, after, steps, is_done=lambda: False):
        """A killed step has happened wholly or not at all. Its user then tries again."""
        if self.random.random() < 0.6:
            if killed_at(self.random.randrange(steps), job):
                self.decisions = after
                return
            self.kills[name] += 1
            has_happened = self.holds(after)
            assert has_happened or self.holds(self.decisions)
            if (has_happened and name in {"ask", "mark", "settle"}) or is_done():
                self.decisions = after
                return
        if name in {"ask", "mark", "settle"}:
            assert killed_at(None, job)
        else:
            job()
        self.decisions = after

    def on_the_trail(self, use):
        def job():
            use(trail := opened(self.store).thing)
            return trail

        return job

    def ask(self):
        id, case, minute = (
            self.random.randbytes(16).hex(),
            self.random.choice(list(CASES)),
            next(self.numbers),
        )
        entry = Entry(
            id=id,
            time=START + timedelta(minutes=minute),
            route="/v1/ask",
            case=self.random.choice(CASES[case]),
            question=f"secret-{id}",
            evidence={
                "most_likely_answer": f"secret-{id} "
                + self.random.randbytes(self.random.randrange(3000)).hex()
            },
            signals={},
            reply={"decision": "answer", "reasons": []},
            configuration={},
        )
        job = self.on_the_trail(lambda trail: trail.record(entry, f"secret-{id}".encode()))
        self.attempt("ask", job, self.decisions | {id: Decision(case, minute)}, 22)

    def mark(self):
        if not self.decisions:
            return
        id, who = self.random.choice(list(self.decisions)[-2:]), self.random.choice(["ann", "bob", "cy"])
        verdict, note = (
            self.random.choice(["right", "wrong"] * 2 + ["unsure", None]),
            f"secret-{id} {next(self.numbers)}",
        )
        (after := copy.deepcopy(self.decisions))[id].marks[who] = verdict, note
        job = self.on_the_trail(
            lambda trail: Reviewer(trail, who).mark(id, Mark(verdict=verdict, reference=note))
        )
        if verdict or who in self.decisions[id].verdicts():
            self.attempt("mark", job, after, 30)

    def settle(self):
        if not (
            disputed := [id for id, it in self.decisions.items() if len(set(it.verdicts().values())) > 1]
        ):
            return self.mark()
        id, verdict = self.random.choice(disputed), self.random.choice(["right", "wrong"])
        note, after = f"secret-{id} {next(self.numbers)}", copy.deepcopy(self.decisions)
        after[id].settlement = verdict, note, after[id].verdicts()
        job = self.on_the_trail(
            lambda trail: Reviewer(trail, "cy").settle(id, Mark(verdict=verdict, reference=note))
        )
        return self.attempt("settle", job, after, 30)

    def erase(self):
        if not self.decisions:
            return
        id, chosen = self.random.choice(list(self.decisions.items()))
        span = [(START + timedelta(minutes=chosen.minute + it)).isoformat() for it in (-2, 1)]
        ways = [
            (["--decision", id], lambda key, _: key == id),
            (["--since", span[0], "--until", span[1]], lambda _, it: -2 <= it.minute - chosen.minute < 1),
            (["--case", self.random.choice(CASES[chosen.case])], lambda _, it: it.case == chosen.case),
        ]
        flags, reaches = self.random.choice(ways if chosen.case else ways[:2])
        if url := self.store.get("database_url"):
            execute(url, "ANALYZE")
        self.erasures.append(reaches)
        after = self.without([reaches], self.decisions)
        self.attempt("erase", lambda: on(self.store, "erase", *flags, "--yes"), after, 75, self.is_erased)
        self.check()

    def is_erased(self):
        with opened(self.store) as trail:
            return [each.state for each in erasures_made(trail.access)] == ["complete"] * len(self.erasures)

    def without(self, erasures, decisions):
        gone = {id for id, it in decisions.items() if any(reaches(id, it) for reaches in erasures)}
        self.erased |= gone
        return {id: it for id, it in copy.deepcopy(decisions).items() if id not in gone}

    def backup(self):
        out = self.folder / f"backups/{next(self.numbers)}"
        out.parent.mkdir(exist_ok=True)
        if url := self.store.get("database_url"):
            subprocess.check_call([program("pg_dump"), "--format=custom", "--file", out, url])
        else:

            def is_done():
                eventually(lambda: not list(out.parent.glob(".*")))  # before any other command runs
                return out.exists()

            self.attempt(
                "backup", lambda: on(self.store, "backup", "--out", out), self.decisions, 12, is_done
            )
        self.backups.append((out, copy.deepcopy(self.decisions), len(self.erasures)))

    def restore(self):
        if not self.backups:
            return self.backup()
        file, decisions, known = self.random.choice(self.backups)
        after = self.without(self.erasures[known:], decisions)
        if old := self.store.get("database_url"):
            self.store = {"database_url": self.postgres.new_database()}
            subprocess.check_call(
                [program("pg_restore"), "--no-owner", "-d", self.store["database_url"], file]
            )

            def job():
                on(self.store, "erase", "--erasures-from", old, "--yes")

            self.kills["restore"] += not killed_at(self.random.randrange(80), job)
            job()
            self.decisions = after
        else:
            # A store that an older backup has emptied cannot show that it continues this one.
            is_known = not after or next(iter(after)) in self.decisions
            flags = [] if is_known else ["--erasures-from", self.store["data_dir"]]
            self.attempt("restore", lambda: on(self.store, "restore", file, *flags, "--yes"), after, 120)
        return self.check()

    def migrate(self):
        url = self.postgres.new_database()

        def job():
            on(self.store, "migrate", "--to", url)

        self.kills["migrate"] += not killed_at(self.random.randrange(190), job)
        if not execute(url, "SELECT 1 FROM pg_tables WHERE tablename = 'decisions'").rowcount:
            self.erase()  # between a killed move and the next
        job()
        self.backups = self.backups if "database_url" in self.store else []
        self.store = {"database_url": url}
        self.check()

    def check(self):
        eventually(lambda: not list(self.folder.glob("*/.*.partial")))
        kept = bytes_of(self.store, self.postgres)
        assert [id for id in self.erased if f"secret-{id}".encode() in kept] == []
        assert all(f"secret-{id}".encode() in kept for id in self.decisions)
        assert self.holds(self.decisions)
        assert self.is_erased()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_store_equals_its_model_and_holds_no_erased_text(store, postgres, tmp_path):
    life = Life(store, postgres, tmp_path, random := Random(f"{SEED} {sorted(store)}"))
    usual = (
        [life.ask] * 4 + [life.mark] * 5 + [life.settle] * 2 + [life.erase] * 2 + [life.backup, life.restore]
    )
    for step in random.sample(usual * -(-STEPS // len(usual)), STEPS):
        step()
        if "database_url" in store and random.random() < 0.02:
            life.migrate()
    life.migrate()
    print(f"{STEPS} steps, {len(life.erasures)} erasures, and kills in {dict(life.kills)}")
    assert life.erased
    assert life.kills.total() > 3
