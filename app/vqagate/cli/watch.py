import os
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vqagate.cli.common import ConfigOption, printable
from vqagate.core.errors import DataError, ModelError, VqagateError
from vqagate.core.notice import NOTICE

if TYPE_CHECKING:
    from vqagate.live.decision import LiveDecision

# So many failures on end mean a broken model or device.
_MAX_FAILURES_ON_END = 10


def watch(
    source: Annotated[
        str, typer.Argument(help="A video file, an rtsp:// address, or a camera such as camera:0.")
    ],
    question: Annotated[list[str], typer.Option(help="A standing question. Repeat the flag for more.")],
    out: Annotated[
        Path, typer.Option(help="The timeline: one decision a line. If it exists, it is continued.")
    ],
    fps: Annotated[
        float | None,
        typer.Option(min=0.001, max=1000, help="Read a file at this many frames a second of its own time."),
    ] = None,
    report: Annotated[Path | None, typer.Option(help="A page to write, which plots each question.")] = None,
    summary: Annotated[
        Path | None, typer.Option(help="A CSV file to write, with a row for each span of one value.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Follow a video. Without --fps, a file plays in real time. Ctrl-C ends it and keeps the timeline."""
    from vqagate.api import Gate
    from vqagate.config.loading import load_settings
    from vqagate.core.files import write_file
    from vqagate.core.question import checked_question
    from vqagate.data.media.video import Source, open_video
    from vqagate.evaluation.timeline.file import open_timeline
    from vqagate.evaluation.timeline.page import check_page, render_page
    from vqagate.evaluation.timeline.summary import open_summary
    from vqagate.limits import MAX_WATCHES

    if len(questions := list(map(checked_question, question))) > MAX_WATCHES:
        raise typer.BadParameter(f"Give up to {MAX_WATCHES}.", param_hint="--question")
    named = [os.path.realpath(path) for path in (source, out, report, summary) if path]
    if len(set(named)) < len(named):
        raise DataError("The video, --out, --report and --summary must be different files.")
    with open_video(Source.of(source, load_settings(config).stream_ca_file)):
        pass  # a mistake is told before the models load
    if report:
        check_page(report)
    say = partial(typer.echo, err=any(map(_is_standard_output, (out, report, summary))))
    failure = None
    with (
        open_summary(summary, questions) if summary else nullcontext() as table,
        open_timeline(out, table) as timeline,
        Gate(config=config) as gate,
        gate.session() as session,
    ):
        for number, each in enumerate(questions, 1):
            session.watch(f"q{number}", each)
        typer.echo(NOTICE, err=True)
        stop_before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            for decision in _while_the_gate_works(session.follow(source, fps)):
                if timeline.append(decision) and sys.stdout.isatty():
                    said = decision.answer or f"no answer ({decision.reasons[0]})"
                    say(printable(f"{decision.time:8.1f} s  {decision.question}  {said}"))
        except KeyboardInterrupt:
            pass
        except VqagateError as error:
            failure = error
        finally:
            signal.signal(signal.SIGTERM, stop_before)
            session.close()
        if report:
            write_file(report, render_page(timeline.parts, str(failure) if failure else None).encode())
    for line in timeline.present.summary():
        say(printable(line))
    written = out if timeline.part == 1 else f"part {timeline.part} of {out}"
    say(f"Wrote {' and '.join(str(each) for each in (written, report, summary) if each)}.")
    if failure:
        raise failure


def _while_the_gate_works(decisions: Iterator["LiveDecision"]) -> Iterator["LiveDecision"]:
    failures = Counter[str | None]()  # by model, for one may work while the other is broken
    for decision in decisions:
        yield decision
        model = decision.answered_by
        if "gate_failed" in decision.reasons:
            failures[model] += 1
        elif decision.uncertainty:
            failures[model] = 0
        if failures[model] == _MAX_FAILURES_ON_END:
            raise ModelError(f"{failures[model]} decisions failed on end. {decision.message}")


def _is_standard_output(path: Path | None) -> bool:
    try:
        return path is not None and os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False
