"""Small data sets and runs, and the commands that read them."""

import json

from typer.testing import CliRunner

from tests.support.images import noise
from tests.support.weightless import ANSWER, QUESTION, SCATTERED
from vqagate.cli import app

WRONG = "a kidney"


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def dataset(folder, frames=6):
    """Two questions on each frame, listed apart, in three cases."""
    for number in range(frames):
        noise((32, 32), number).save(folder / f"{number}.png")
    rows = [
        {"image": f"{number}.png", "question": question, "reference": reference, "case": f"op{number % 3}"}
        for question, reference in [(QUESTION, ANSWER), ("What is the surgical phase?", "preparation")]
        for number in range(frames)
    ]
    return write_jsonl(folder / "qa.jsonl", rows)


def run_row(right=True, agreeing=20, **fields):
    answer = ANSWER if right else WRONG
    samples = [answer] * agreeing + SCATTERED[agreeing:]
    row = {"question": QUESTION, "reference": ANSWER, "most_likely_answer": answer}
    return row | {"generated_answers": samples} | fields


def command(*arguments):
    """Runs in this process, so that an error arrives as its exception."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def evaluated(folder, rows, *flags, methods="snne"):
    run = write_jsonl(folder / "run.jsonl", rows)
    command("evaluate", run, "--out", folder / "out", "--methods", methods, *flags)
    return json.loads((folder / "out/metrics.json").read_text())
