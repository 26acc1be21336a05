import itertools
import json
import shutil
from types import SimpleNamespace

import pytest
import torch

from tests.support.images import noise
from tests.support.lessons import WHERE, discs
from tests.support.studies import command, evaluated, read_jsonl, write_jsonl
from vqagate.config import wiring
from vqagate.config.settings import Settings
from vqagate.core.errors import DataError, SetupError
from vqagate.data.datasets.paraphrases import Paraphrases
from vqagate.models.tuned.assembly import read_tensors
from vqagate.models.tuned.encoders import FrameEncoder
from vqagate.models.tuned.manifest import read_manifest
from vqagate.training.checkpoint import Checkpoint
from vqagate.training.compact_learner import CompactLearner
from vqagate.training.loop import Trainer
from vqagate.training.prefix_learner import PrefixLearner


def weights(folder):
    return read_tensors(folder / "weights.safetensors")


def interrupt(patch, after_rounds):
    save = Checkpoint.save

    def saving(self, folder):
        save(self, folder)
        if len(self.progress.history) == after_rounds:
            raise InterruptedError(0, "stopped")

    patch.setattr(Checkpoint, "save", saving)


@pytest.fixture
def taught(monkeypatch):
    """Every frame that changes a weight."""
    items = []

    def recording(losses):
        def recorded(self, batch, training):
            items.extend(batch if training else [])
            return losses(self, batch, training)

        return recorded

    for learner in (PrefixLearner, CompactLearner):
        monkeypatch.setattr(learner, "losses", recording(learner.losses))
    return items


@pytest.fixture
def writer(finetune, bases):
    return lambda out, *flags: finetune(
        out, "--language-model", bases / "gpt2", *flags, architecture="pitvqa"
    )


def test_the_folder_holds_safetensors_a_version_the_bases_and_a_card(compact, bases):
    files = {
        "README.md",
        "vqagate.json",
        "repertoire.json",
        "selector.json",
        "weights.safetensors",
        "range.safetensors",
    }
    assert {path.name for path in compact.iterdir()} == files
    manifest = json.loads((compact / "vqagate.json").read_text())
    assert (manifest["format_version"], manifest["design"]["image_encoder"]["name"]) == (
        3,
        str(bases / "dinov2"),
    )
    card = (compact / "README.md").read_text()
    for fact in ["not a medical device", "qa.jsonl", "3 trained on, 0 validated on and 1 held out"]:
        assert fact in card
    assert f"| **All** |  | 36 | {manifest['accuracy']['overall']:.0%} |" in card


def test_the_card_warns_when_the_data_names_no_cases(finetune, data, tmp_path):
    rows = [row | {"case": None, "image": str(data.parent / row["image"])} for row in read_jsonl(data)]
    table = write_jsonl(tmp_path / "qa.jsonl", rows)
    finetune(tmp_path / "out", "--rounds", 1, "--independent-frames", dataset=table)
    assert "names no cases" in (tmp_path / "out/README.md").read_text()


@pytest.mark.parametrize(("flags", "cases"), [(["--hold-out", "OP3"], {0, 2}), ([], {0, 2, 3})])
def test_the_measured_cases_are_never_trained_on(finetune, tmp_path, taught, flags, cases):
    finetune(tmp_path, "--rounds", 1, "--validate-on", "op1", *flags)
    assert {int(item.view.image.stem) // 12 for item in taught} == cases
    assert read_manifest(tmp_path).accuracy.cases == ["op3" if flags else "op1"]


@pytest.mark.parametrize("flags", [[], ["--no-paraphrases"]])
def test_only_training_paraphrases_are_trained_on(writer, tmp_path, taught, flags):
    writer(tmp_path, "--rounds", 2, *flags)
    pairs = [pair for item in taught for pair in item.pairs]
    assert {"no hook is visible", "yes, the hook is visible"} <= {answer for _, answer in pairs}
    asked = {question for question, _ in pairs if "marker" in question}
    assert asked <= {WHERE, *Paraphrases.read(use="training").of(WHERE)}
    assert (len(asked) > 10) == (not flags)


def test_each_view_of_a_frame_is_encoded_once(finetune, tmp_path, monkeypatch):
    encoded, tokens = [], FrameEncoder.tokens
    monkeypatch.setattr(FrameEncoder, "tokens", lambda self, fs: encoded.extend(fs) or tokens(self, fs))
    monkeypatch.setenv("VQAGATE_FAST_PATHS", "false")  # their proof encodes a frame of its own
    finetune(tmp_path, "--rounds", 2, "--hold-out", "op3")
    assert len(encoded) == len({frame.tobytes() for frame in encoded}) == 48


def test_a_writer_stops_early_and_goes_on_from_the_best_round(writer, tmp_path, monkeypatch):
    losses, seen, run_round = iter([3, 1, 2, 2, 2, 2, 2, 0]), [], Trainer._round

    def recording(self, *arguments):
        seen.append(self.learner.model.bridge.image.weight.detach().clone())
        return run_round(self, *arguments)

    monkeypatch.setattr(Trainer, "_validate", lambda *_: next(losses))
    monkeypatch.setattr(Trainer, "_round", recording)
    assert "Round 8 (final 1 of 1, from round 2)" in writer(tmp_path, "--limit", 8)
    assert torch.equal(seen[7], seen[2])
    assert not torch.equal(seen[7], seen[6])


def test_a_time_limit_ends_the_search(finetune, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "vqagate.training.loop.time", SimpleNamespace(monotonic=itertools.count(0, 10).__next__)
    )
    finetune(tmp_path, "--max-minutes", 0.5)
    assert len(read_manifest(tmp_path).history) == 2 + 2  # apart, and merged
    assert {path.stat().st_mode & 0o077 for path in (tmp_path, *tmp_path.glob("*.*"))} == {0}


@pytest.mark.parametrize("after_rounds", [0, 1, 3, 4])
def test_a_resumed_training_ends_as_an_unbroken_one(finetune, tmp_path, after_rounds):
    flags = ["--rounds", 3, "--no-paraphrases"]
    with pytest.MonkeyPatch.context() as patch:
        interrupt(patch, after_rounds)
        with pytest.raises(DataError, match="stopped"):
            finetune(tmp_path / "broken", *flags)
    with pytest.raises(SetupError, match="let `vqagate finetune` finish"):
        wiring.build_backbone(Settings(backbone=str(tmp_path / "broken")))
    assert ("Resuming" in finetune(tmp_path / "broken", *flags)) == bool(after_rounds)
    finetune(tmp_path / "whole", *flags)
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=2e-3, rtol=0)


def test_the_seed_decides_and_another_plan_never_overwrites_a_training(finetune, tmp_path):
    flags = ["--rounds", 1, "--validate-on", "op0"]
    finetune(tmp_path / "a", *flags)
    finetune(tmp_path / "b", *flags, "--seed", 1)
    name = "members.0.embed.weight"
    assert (weights(tmp_path / "a")[name] - weights(tmp_path / "b")[name]).abs().max() > 0.05
    assert "already finished" in finetune(tmp_path / "a", *flags)
    with pytest.raises(DataError, match="another training: seed was 0 and is now 1"):
        finetune(tmp_path / "a", *flags, "--seed", 1)
    with pytest.raises(DataError, match="did not write"):
        finetune(tmp_path)


def test_evaluate_warns_of_cases_that_the_backbone_trained_on(compact, data, tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_BACKBONE", str(compact))
    command("generate", data, "--out", tmp_path / "all.jsonl", "--limit", 8)
    rows = read_jsonl(tmp_path / "all.jsonl")
    warning = (
        "Warning: 6 of 8 rows come from cases that the backbone was trained or validated on (op0, op1, op2)"
    )
    assert evaluated(tmp_path, rows)["caveats"][0].startswith(warning)
    assert warning in (tmp_path / "out/report.html").read_text()
    assert "trained" not in str(evaluated(tmp_path, [row for row in rows if row["case"] == "op3"])["caveats"])


def test_a_run_keeps_what_was_unfamiliar(compact, tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_BACKBONE", str(compact))
    data = discs(tmp_path, frames=4)
    for number in range(4):
        noise(seed=number).save(tmp_path / f"{number}.png")
    command("generate", data, "--out", tmp_path / "noise.jsonl")
    # Three of its four cases have the names of the backbone's own, and `evaluate` would leave them out.
    rows = [row | {"seen_in_training": None} for row in read_jsonl(tmp_path / "noise.jsonl")]
    figures = evaluated(tmp_path, rows)
    assert figures["methods"]["snne"]["abstentions"] == {"unfamiliar_frame": 12}


def edit_manifest(change):
    def edit(folder):
        manifest = json.loads((folder / "vqagate.json").read_text())
        change(manifest)
        (folder / "vqagate.json").write_text(json.dumps(manifest))

    return edit


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (edit_manifest(lambda manifest: manifest.update(format_version=4)), "newer than this vqagate"),
        (edit_manifest(lambda manifest: manifest.pop("design")), "vqagate.json is damaged"),
        (edit_manifest(lambda m: m["design"]["image_encoder"].update(weights="0")), "other weights of"),
        (lambda folder: (folder / "range.safetensors").unlink(), "range.safetensors is missing"),
        (lambda folder: (folder / "repertoire.json").unlink(), "repertoire.json is missing"),
        (lambda folder: (folder / "selector.json").write_text("{"), "selector.json is missing or damaged"),
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"junk"), "weights.safetensors is"),
        (
            lambda folder: shutil.copy(folder / "range.safetensors", folder / "weights.safetensors"),
            "do not fit",
        ),
        (
            lambda folder: shutil.copy(folder / "weights.safetensors", folder / "range.safetensors"),
            "range.safe",
        ),
    ],
)
def test_a_damaged_folder_is_never_served(compact, tmp_path, damage, cause):
    folder = shutil.copytree(compact, tmp_path / "copy")
    damage(folder)
    with pytest.raises(SetupError, match=cause):
        wiring.build_backbone(Settings(backbone=str(folder)))
