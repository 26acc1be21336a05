"""What `compact` makes of its labels, and what the gate then serves."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from tests.support.lessons import WHERE, WHICH, disc, discs
from tests.support.studies import read_jsonl, write_jsonl
from tests.support.weightless import weightless_gate, without_weights
from vqagate.cli.checkup.models import check_backbone
from vqagate.config import wiring
from vqagate.config.settings import Settings
from vqagate.core.sampling import Sampling
from vqagate.data.datasets import read_dataset
from vqagate.data.datasets.box_files import read_boxes
from vqagate.data.datasets.paraphrases import Paraphrases
from vqagate.models.tuned.assembly import read_tensors
from vqagate.models.tuned.manifest import read_manifest
from vqagate.models.tuned.reading import Choices, region_of
from vqagate.models.tuned.tuned_encoder import TunedEncoder
from vqagate.server.startup import warm_gate
from vqagate.training.compact_learner import CompactLearner
from vqagate.training.label_space import build_label_space, build_repertoire
from vqagate.training.presence import denies_its_subject, presence_labels
from vqagate.training.synthetic_questions import premised_questions, synthetic_questions

HOOK, BOX = disc("right", "bottom", "red", seed=99)


def gate_on(folder):
    return weightless_gate(
        wiring.build_backbone(Settings(profile="cpu", backbone=str(folder))), policy="guarded"
    )


@pytest.fixture(scope="module")
def gate(compact):
    with gate_on(compact) as opened:
        yield opened


def test_an_answer_comes_with_its_probability_and_its_region(gate):
    decision = gate.ask(HOOK, "Where is the hook?")
    [region] = decision.regions
    assert (decision.answer, region.label) == ("right bottom", "hook")
    assert region.box_xywh == pytest.approx(BOX, abs=0.13)
    assert decision.probability_correct == pytest.approx(1 - decision.risk.score)
    again = gate.ask(HOOK, "where is the cautery hook located")
    assert (again.answer, again.risk.score) == (decision.answer, pytest.approx(decision.risk.score))


@pytest.mark.parametrize(
    ("question", "answer", "reasons"),
    [
        ("Where is the grasper?", None, ["premise_unsupported"]),
        ("Is there a grasper?", "no, the grasper is not visible", []),
        ("Can you see the hook?", "yes, the hook is visible", []),
        ("How many hooks are there?", "1", []),
        ("How many graspers are there?", "0", []),
        (WHICH, "hook", []),
    ],
)
def test_it_answers_questions_that_it_made_itself(gate, question, answer, reasons):
    decision = gate.ask(HOOK, question)
    assert (decision.answer, decision.reasons) == (answer, reasons)


@pytest.mark.parametrize(
    "question",
    [
        "Where is the second hook?",
        "Where is the other hook?",
        "Where is the tip of the hook?",
        "Where was the hook?",
        "Where is the clipper?",
        "Which tools are not in use?",
        "What tools are about to be used?",
    ],
)
def test_a_near_miss_is_not_taken_for_a_taught_question(gate, question):
    assert gate.ask(HOOK, question).reasons[0] == "unfamiliar_question"


def test_without_boxes_it_learns_what_is_absent_from_the_list_of_tools(finetune, tmp_path):
    finetune(tmp_path, "--rounds", 12)
    with gate_on(tmp_path) as gate:
        assert gate.ask(HOOK, "Where is the grasper?").reasons == ["premise_unsupported"]
        decision = gate.ask(HOOK, "Is the hook visible?")
    assert (decision.answer, decision.regions) == ("yes, the hook is visible", [])
    assert read_manifest(tmp_path).accuracy.cases == ["op0", "op1", "op2", "op3"]
    assert "the one member that left it out" in (tmp_path / "README.md").read_text()


def test_the_labels_of_a_left_out_case_do_not_reach_its_member_through_the_encoder(
    finetune, data, tmp_path, monkeypatch
):
    # One limit on all members' gradients would scale their steps alike.
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *_: torch.zeros(()))
    apart, merge = [], TunedEncoder.merge

    def recording(encoder):
        apart.append([branch[0].widen.weight.detach().clone() for branch in encoder.branches])
        merge(encoder)
        torch.testing.assert_close(encoder.branches[0][0].widen.weight.data, sum(apart[-1]) / 3)

    monkeypatch.setattr(TunedEncoder, "merge", recording)
    rows, other = [row | {"image": str(data.parent / row["image"])} for row in read_jsonl(data)], []
    for row in rows:
        is_changed = row["case"] == "op1" and row["question"] == WHERE
        other.append(row | {"reference": "marker is at left top"} if is_changed else row)
    for name, own in {"first": rows, "second": other}.items():
        finetune(tmp_path / name, "--rounds", 1, dataset=write_jsonl(tmp_path / f"{name}.jsonl", own))
    assert list(map(torch.equal, *apart)) == [False, True, False]
    saved = read_tensors(tmp_path / "first/weights.safetensors")
    assert all(name.startswith("encoder.branches.0.") for name in saved if name.startswith("encoder."))


def test_a_member_is_judged_on_cases_that_it_learns_from_only_afterwards(finetune, tmp_path, monkeypatch):
    steps, losses, find = [], CompactLearner._losses, CompactLearner.find

    def learning(self, images, members, *arguments):
        steps.extend(("learnt", image, member) for image in images for member in members)
        return losses(self, images, members, *arguments)

    def answering(self, member, images, rows):
        assert not any(("learnt", image, member) in steps for image in images)
        steps.extend(["answered"] * len(images))
        return find(self, member, images, rows)

    monkeypatch.setattr(CompactLearner, "_losses", learning)
    monkeypatch.setattr(CompactLearner, "find", answering)
    finetune(tmp_path, "--rounds", 1)
    assert steps.count("answered") == 48
    assert len(set(steps) - {"answered"}) == 48 * 3


def test_questions_that_were_each_asked_once_are_not_served_from_memory(finetune, data, tmp_path):
    rows = [
        row
        | {
            "image": str(data.parent / row["image"]),
            "question": f"Name finding {n}.",
            "reference": f"cyst {n}",
        }
        for n, row in enumerate(read_jsonl(data)[::3])
    ]
    finetune(tmp_path / "out", "--rounds", 1, dataset=write_jsonl(tmp_path / "qa.jsonl", rows))
    with gate_on(tmp_path / "out") as gate:
        decision = gate.ask(HOOK, "Name finding 3.")
    assert (decision.answer, decision.signals["answer-probability"] > 0) == (None, True)


def test_several_data_sets_train_one_backbone(finetune, data, tmp_path):
    rows = [row | {"image": str(data.parent / row["image"])} for row in read_jsonl(data)]
    first = write_jsonl(tmp_path / "a.jsonl", [row for row in rows if row["question"] == WHERE])
    second = write_jsonl(tmp_path / "b.jsonl", [row for row in rows if row["question"] == WHICH])
    finetune(tmp_path / "out", second, "--rounds", 1, "--hold-out", "op3", dataset=first)
    assert read_manifest(tmp_path / "out").accuracy.by_type.keys() == {"location", "tools"}


def test_blank_frames_in_the_data_do_not_make_a_dead_camera_familiar(finetune, tmp_path):
    data = discs(tmp_path)
    for number in range(0, 48, 6):
        Image.new("RGB", HOOK.size).save(tmp_path / f"{number}.png")
    finetune(tmp_path / "out", "--rounds", 1, dataset=data)
    with gate_on(tmp_path / "out") as gate:
        assert gate.ask(Image.new("RGB", HOOK.size), WHICH).reasons[0] == "unfamiliar_frame"


def test_the_doctor_passes_it(gate):
    assert "exact chance" in check_backbone(gate.setup.backbone, gate.setup.settings.sampling)


def test_it_can_serve_what_it_trained(finetune, compact, data, monkeypatch):
    started = []
    monkeypatch.setattr(
        "os.execve", lambda _, arguments, env: started.append((arguments[-1], env["VQAGATE_BACKBONE"]))
    )
    finetune(
        compact, "--hold-out", "op3", "--rounds", 12, "--boxes", data.with_name("boxes.jsonl"), "--serve"
    )
    assert started == [("serve", str(compact))]


def test_editing_the_selector_changes_what_a_calibration_is_bound_to(compact, tmp_path):
    copy = shutil.copytree(compact, tmp_path / "copy")
    (copy / "selector.json").write_text(json.dumps({"weights": {"answer-probability": 0.1}}))
    assert len({wiring.build_backbone(Settings(backbone=str(it))).fingerprint for it in (compact, copy)}) == 2


@pytest.fixture
def labelled(tmp_path):
    """One team boxed instruments, and another anatomy, and both went into one file."""
    frames = {
        "a": ("op1", ["Grasper", "grasper", "hook"], [("Where is the hook located?", "left top")]),
        "b": ("op1", ["clip applier"], [("What is the state of clipper?", "clipping")]),
        "c": ("op1", [], [("What is the surgical phase?", "preparation")]),
        "d": ("op2", ["cystic duct"], [("Is the cystic duct divided?", "yes")]),
        "e": ("op2", [], [("Is the cystic duct divided?", "no"), ("Is the cystic duct visible?", "no")]),
    }
    rows, boxes = [], []
    for name, (case, things, pairs) in frames.items():
        HOOK.save(tmp_path / f"{name}.png")
        rows += [{"image": f"{name}.png", "case": case, "question": q, "reference": a} for q, a in pairs]
        boxes.append(
            {"image": f"{name}.png", "tools": [{"instrument": it, "box_xywh": BOX} for it in things]}
        )
    examples = read_dataset(write_jsonl(tmp_path / "qa.jsonl", rows))
    read = read_boxes([write_jsonl(tmp_path / "boxes.jsonl", boxes)], {each.image for each in examples})
    return examples, presence_labels(examples, read, Paraphrases({}))


def test_a_thing_is_absent_only_where_its_kind_was_labelled(labelled):
    shown = {frame.stem: own for frame, own in labelled[1].shown.items()}
    assert shown["b"] == {"clip applier": True, "grasper": False, "hook": False}
    assert (shown["d"], shown["e"]) == ({"cystic duct": True}, {"cystic duct": False})


def test_without_boxes_only_a_frame_with_a_list_of_its_tools_is_counted(data):
    rows = [row for row in read_dataset(data) if row.question != WHICH or int(row.image.stem) < 30]
    made = synthetic_questions(rows, presence_labels(rows, {}, Paraphrases({})))
    assert {int(each.image.stem) for each in made if each.type == "count"} == set(range(30))


def test_the_synthetic_questions_are_true_of_their_frames(labelled):
    made = {(each.image.stem, each.question): each.reference for each in synthetic_questions(*labelled)}
    assert made["a", "What is the state of clipper?"] == "no clip applier is visible"
    assert made["a", "How many graspers are visible?"] == "2"
    assert [made[frame, "How many instruments are visible?"] for frame in "abc"] == ["3", "1", "0"]
    assert [key for key in made if key[0] in "de"] == [("d", "Is the cystic duct visible?")]
    assert "Is the cystic duct divided?" not in premised_questions(*labelled)


@pytest.mark.parametrize(
    ("question", "answer", "is_denial"),
    [
        ("How many hooks are visible?", "0", True),
        ("Is the hook visible?", "false", True),
        ("Is the hook visible?", "No, it isn't.", True),
        ("What is the state of hook?", "None", True),
        ("Is the hook cutting?", "no", False),
        ("Is the hook visible?", "Yes", False),
    ],
)
def test_a_label_denies_its_subject_in_any_wording(question, answer, is_denial):
    assert denies_its_subject(question, answer) == is_denial


@pytest.mark.parametrize(
    ("taught", "asked"),
    [
        ("Is the stone >5 mm?", "Is the stone <5 mm?"),
        ("Is the tumour ER+?", "Is the tumour ER-?"),
        ("Which tools are not in use?", "Which tools are in use?"),
        ("What is above the hook?", "What is below the hook?"),
        ("Which stone is the largest?", "Which stone is the smallest?"),
        ("What is the hook on the left doing?", "What is the hook doing?"),
        ("Welche Instrumente sind im Einsatz?", "Welche Instrumente sind nicht im Einsatz?"),
    ],
)
def test_a_question_s_opposite_is_not_taken_for_it(labelled, taught, asked):
    examples, labels = labelled
    repertoire = build_repertoire([replace(examples[0], question=taught)], labels, Paraphrases({}))
    assert (repertoire.number_of(taught.upper()), repertoire.number_of(asked)) == (0, None)


def test_an_answer_that_few_frames_all_had_is_not_sure(labelled):
    rows = [replace(each, question="Is there a pneumothorax?", reference="no") for each in labelled[0]]
    repertoire = build_label_space(
        build_repertoire(rows, labelled[1], Paraphrases({})), rows, labelled[1], True
    ).repertoire
    assert repertoire.kinds[0].novelty > 0.3


def test_the_samples_show_the_chances_without_noise():
    choices = Choices(["a", "b", "c"], np.array([0.25, 0.7, 0.05]), [])
    first, *samples = choices.completions(Sampling((0.1, *[1.0] * 20), 50, 1.0, 64))
    assert (first.text, first.tokens[0].logprob) == ("b", pytest.approx(np.log(0.7)))
    assert Counter(each.text for each in samples) == {"b": 14, "a": 5, "c": 1}
    assert {it.text for it in choices.completions(Sampling((1.0,) * 20, 50, 0.9, 64))} == {"a", "b"}


def test_the_reply_is_the_likeliest_answer_however_close_the_others():
    choices = Choices(["a", "b", "c"], np.array([0.333, 0.334, 0.333]), [])
    assert choices.completions(Sampling((0.1,), 50, 1.0, 64))[0].text == "b"


def test_a_region_is_around_the_hottest_spot_alone():
    heat = torch.full((10, 20), -6.0)
    heat[2:4, 4:8], heat[8, 18] = 3, 2
    assert region_of("hook", heat).box_xywh == pytest.approx((0.2, 0.2, 0.2, 0.2), abs=0.03)


def test_the_service_aligns_the_taught_answers_before_it_is_ready(compact, monkeypatch):
    backbone = wiring.build_backbone(Settings(backbone=str(compact)))
    without_weights(monkeypatch)
    monkeypatch.setattr(wiring, "build_backbone", lambda _: backbone)
    engine = warm_gate(Settings(profile="cpu"))
    engine.worker.stop()
    aligned = {pair for batch in engine.setup.models.aligners["entailment"].batches for pair in batch}
    assert {(WHERE, text) for text in ("marker is at left top", "marker is at right bottom")} <= aligned
