import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from vqagate.cli.common import (
    CasePatternOption,
    ConfigOption,
    VariantOption,
    listed_names,
    printable,
    require_eval_extra,
)
from vqagate.cli.progress import with_progress


def finetune(
    datasets: Annotated[list[Path], typer.Argument(help="One data set or several. Boxes alone will do.")],
    out: Annotated[Path, typer.Option(help="The backbone's folder: a new one, or one to resume.")],
    architecture: Annotated[
        Literal["compact", "surgicalgpt", "pitvqa", "lora"],
        typer.Option(case_sensitive=False, help="What to train."),
    ] = "compact",
    hold_out: Annotated[
        list[str] | None,
        typer.Option(help="Cases or sites to keep out and measure on, besides the test split: A,B or 40%."),
    ] = None,
    validate_on: Annotated[
        list[str] | None,
        typer.Option(
            help="Cases that choose when to stop; by default a fifth of the rows, and none for compact."
        ),
    ] = None,
    ignore_splits: Annotated[
        bool,
        typer.Option("--ignore-splits", help="Also train on the data's own validation and test splits."),
    ] = False,
    independent_frames: Annotated[
        bool,
        typer.Option(
            "--independent-frames", help="No two frames come from one patient, so rows need no case."
        ),
    ] = False,
    boxes: Annotated[
        list[Path] | None,
        typer.Option(help="Boxes as COCO, YOLO, Pascal VOC or JSONL, for compact. Repeatable."),
    ] = None,
    paraphrases: Annotated[
        Path | None, typer.Option(help="Your own wordings, in place of the shipped ones.")
    ] = None,
    no_paraphrases: Annotated[
        bool, typer.Option("--no-paraphrases", help="Train on the data set's own wording alone.")
    ] = False,
    mirror: Annotated[
        bool, typer.Option(help="Also train on mirror images, with left and right swapped.")
    ] = True,
    image_encoder: Annotated[str | None, typer.Option(help="A ViT or DINOv2, by hub name or folder.")] = None,
    question_encoder: Annotated[
        str | None, typer.Option(help="A sentence encoder with mean pooling.")
    ] = None,
    language_model: Annotated[
        str | None,
        typer.Option(help="The GPT-2 to adapt; for lora, the backbone in place of VQAGATE_BACKBONE."),
    ] = None,
    patches: Annotated[
        int | None, typer.Option(min=4, max=2048, help="A frame's resolution, in patches.")
    ] = None,
    tuned_blocks: Annotated[
        int | None, typer.Option(min=1, help="How many of the image encoder's last blocks compact tunes.")
    ] = None,
    rounds: Annotated[
        int | None,
        typer.Option(min=1, help="The most rounds before the final ones, of which compact has as many."),
    ] = None,
    max_minutes: Annotated[
        float | None, typer.Option(min=0.01, help="Spend about this long on rounds at most.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=2, help="Train and validate on this many rows.")] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="Decides the split, the order and the start.")
    ] = 0,
    serve: Annotated[bool, typer.Option("--serve", help="Then serve it on 127.0.0.1:8000.")] = False,
    variant: VariantOption = None,
    case_pattern: CasePatternOption = None,
    config: ConfigOption = None,
) -> None:
    """Train a backbone that VQAGATE_BACKBONE=FOLDER serves. Run it again to resume."""
    require_eval_extra()
    if boxes and architecture != "compact":
        raise typer.BadParameter("Only compact learns from boxes.", param_hint="--boxes")
    if language_model and architecture == "compact":
        raise typer.BadParameter("compact needs no language model.", param_hint="--language-model")
    if tuned_blocks and architecture != "compact":
        raise typer.BadParameter("Only compact tunes its image encoder.", param_hint="--tuned-blocks")
    if paraphrases and no_paraphrases:
        raise typer.BadParameter("It excludes --no-paraphrases.", param_hint="--paraphrases")

    from vqagate.config import wiring
    from vqagate.config.loading import load_settings
    from vqagate.data.datasets.paraphrases import SHIPPED
    from vqagate.training.finetune import Finetuning
    from vqagate.training.plan import QUESTION_ENCODER, RECIPES, Plan

    settings = load_settings(config)
    is_lora = architecture == "lora"
    if is_lora:
        language_model = language_model or wiring.resolve(settings).backbone
    encoders = {"image_encoder": image_encoder, "language_model": language_model}
    chosen = {**encoders, "patches": patches, "tuned_blocks": tuned_blocks, "rounds": rounds}
    plan = Plan(
        datasets=tuple(datasets),
        architecture=architecture,
        recipe=replace(RECIPES[architecture], **{name: value for name, value in chosen.items() if value}),  # type: ignore[arg-type]
        question_encoder=question_encoder or QUESTION_ENCODER,
        system_prompt=settings.system_prompt if is_lora else "",
        hold_out=listed_names(hold_out),
        validate_on=listed_names(validate_on),
        ignore_splits=ignore_splits,
        independent_frames=independent_frames,
        variant=variant,
        case_pattern=case_pattern,
        limit=limit,
        paraphrases=None if no_paraphrases else paraphrases or SHIPPED,
        boxes=tuple(boxes or ()),
        mirror=mirror,
        seed=seed,
        max_minutes=max_minutes,
    )
    loader = wiring.training_loader(settings)
    aligners, report = wiring.lazy_aligners(settings), partial(typer.echo, err=True)
    manifest = Finetuning(plan, out, loader, settings.sampling, aligners, with_progress, report).run()
    if (accuracy := manifest.accuracy) is not None:
        by_type = ", ".join(f"{printable(kind)} {value:.2f}" for kind, value in accuracy.by_type.items())
        kind = (
            "held-out"
            if manifest.cases.held_out
            else "validation"
            if manifest.cases.validation
            else "left-out"
        )
        typer.echo(f"Accuracy on {accuracy.rows} {kind} rows: {accuracy.overall:.3f} ({by_type}).")
    typer.echo(f"Its card is {out / 'README.md'}. Serve it with VQAGATE_BACKBONE={out}")
    if serve:
        # A new process, which holds none of the training's memory.
        ours = {"VQAGATE_BACKBONE": str(out.absolute())}
        flags = ["--config", str(config)] if config else []
        sys.stdout.flush()
        os.execve(sys.executable, [sys.executable, "-m", "vqagate", "serve", *flags], os.environ | ours)
