from pathlib import Path
from typing import Annotated

import typer

from vqagate.cli.common import ConfigOption, printable
from vqagate.core.errors import ModelError, VqagateError
from vqagate.core.notice import NOTICE


def ask(
    image: Annotated[Path, typer.Argument(help="A JPEG, PNG, WebP, BMP, TIFF or DICOM frame.")],
    question: Annotated[str, typer.Argument(help="The question about it.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the decision as /v1/ask returns it.")
    ] = False,
    frame_index: Annotated[
        int | None, typer.Option(min=0, help="Of a multi-frame DICOM file, from 0.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Give one gated answer, without a server. An abstention exits 0, like an answer."""
    from vqagate.api import Gate
    from vqagate.core.question import checked_question
    from vqagate.data.media import open_frame

    frame, question = open_frame(image, frame_index), checked_question(question)
    try:
        with Gate(config=config) as gate:
            decision = gate.ask(frame, question)
    except VqagateError:
        raise
    except Exception as error:
        raise ModelError(f"The gate failed ({type(error).__name__}), so no answer is given.") from None

    if as_json:
        typer.echo(decision.model_dump_json(indent=2))
        return
    if decision.answered_by == "specialist":
        typer.echo("ASKED OF: the specialist")
    if decision.question:
        typer.echo(f"UNDERSTOOD AS: {printable(decision.question)}")
    if decision.answer is None:
        typer.echo(f"ABSTAIN ({', '.join(decision.reasons)}): {decision.message}")
    else:
        typer.echo(f"{'PARTIAL ' * decision.partial}ANSWER: {printable(decision.answer)}")
    for suggestion in decision.suggestions:
        typer.echo(f"you may ask: {printable(suggestion)}")
    for region in decision.regions:
        typer.echo(f"{printable(region.label)} at left, top, width, height {list(region.box_xywh)}")
    if decision.probability_correct is not None:
        typer.echo(f"probability that it is right {decision.probability_correct:.2f}")
    if (risk := decision.risk) is not None:
        typer.echo(f"risk {risk.score:.2f}; abstains from {risk.threshold:.2f}")
    if (measured := decision.uncertainty) is not None:
        limit = "" if risk else f"; abstains from {measured.threshold:.2f}"
        typer.echo(f"{measured.method} {measured.score:.2f}{limit}")
    if decision.certificate is not None:
        typer.echo(printable(decision.certificate.statement))
    typer.echo(NOTICE, err=True)
