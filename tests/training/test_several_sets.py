"""Each data set teaches what it labels, in whatever words, and says nothing of the rest."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.datasets.test_downloads import TOP_LEFT, cholect50, endoscapes, sages, triplet
from tests.support.lessons import disc
from tests.support.studies import write_jsonl
from tests.support.weightless import weightless_gate
from vqagate.config import wiring
from vqagate.config.settings import Settings
from vqagate.data.datasets import Example, load_dataset, open_image
from vqagate.data.fields import Place
from vqagate.models.tuned.manifest import read_manifest
from vqagate.training.folds import assign_folds
from vqagate.training.label_space import build_label_space, build_repertoire
from vqagate.training.plan import RECIPES, Plan
from vqagate.training.synthetic_questions import synthetic_questions
from vqagate.training.training_data import load_training_data

CLEARED = "Is the triangle cleared?"


def boxed_set(folder, name, frames):
    rows = []
    for number, things in enumerate(frames):
        image, box = disc("left", "top", "red", f"{name}{number}")
        image.save(folder / f"{name}{number}.png")
        tools = [{"instrument": each, "box_xywh": box} for each in things]
        rows.append({"image": f"{name}{number}.png", "case": f"{name}{number}", "tools": tools})
    return write_jsonl(folder / f"{name}.jsonl", rows)


def taught(*datasets):
    data = load_training_data(Plan(datasets, "compact", RECIPES["compact"]), print)
    rows = data.splits.training + synthetic_questions(data.splits.training, data.labels)
    repertoire = build_repertoire(rows, data.labels, data.paraphrases)
    return data.labels, build_label_space(repertoire, rows, data.labels, mirror=True)


def test_a_tool_that_a_set_never_boxes_is_not_absent_from_its_frames(tmp_path):
    narrow = boxed_set(tmp_path, "a", [["grasper"], ["hook"]])
    labels, space = taught(narrow, boxed_set(tmp_path, "b", [["grasper", "clipper"], ["hook"]]))
    shown = {frame.stem: own for frame, own in labels.shown.items()}
    assert shown["a1"] == {"grasper": False, "hook": True}
    assert shown["b1"] == {"grasper": False, "hook": True, "clipper": False}
    for question in ("What tools are operating?", "How many instruments are visible?"):
        frames = {
            it.stem for it, own in space.rows.items() for row in own if row.example.question == question
        }
        assert frames == {"b0", "b1"}


def test_two_wordings_of_one_answer_are_one_answer(tmp_path):
    boxes = boxed_set(tmp_path, "a", [["hook"], ["hook"]])
    disc("left", "top", "blue")[0].save(tmp_path / "c.png")
    row = {"image": "c.png", "case": "c", "question": "Where is hook located?"}
    table = write_jsonl(tmp_path / "qa.jsonl", [row | {"reference": "hook is at the upper left"}])
    known = taught(boxes, table)[1].repertoire
    where = known.questions[known.number_of(row["question"])]
    assert sorted(known.kinds[where.kind].pieces.values()) == [["left", "top"], ["right", "top"]]
    assert len(where.answers) == 2


@pytest.mark.parametrize(
    ("reference", "votes", "share"),
    [
        ("yes", [1, 1, 0], 2 / 3),
        ("No, it is not.", "[0, 0, 1]", 1 / 3),
        ("yes", "yes; Yes; no; no", 0.5),
        ("no", "", None),
        ("no", 17, None),
        ("no", [1, 1, 0], None),
        ("left", [1, 1, 0], None),
    ],
)
def test_raters_votes_are_read_where_they_are_on_its_yes_or_no(tmp_path, reference, votes, share):
    disc("left", "top", "red")[0].save(tmp_path / "a.png")
    row = {"image": "a.png", "question": CLEARED, "reference": reference, "Votes": votes, "Hospital": "North"}
    dataset = load_dataset(write_jsonl(tmp_path / "qa.jsonl", [row]))
    assert (dataset.examples[0].yes_share, dataset.examples[0].site) == (share, "North")
    assert any("left out" in note for note in dataset.notes) == (share is None and votes != "")


def voted(data, folder, votes):
    rows = [
        {"image": str(data.parent / f"{n}.png"), "case": f"op{n // 4}", "site": f"site{n // 12}"}
        | {"question": CLEARED, "reference": "yes" if n // 2 % 2 else "no", "votes": votes[n // 2 % 2]}
        for n in range(48)
    ]
    return write_jsonl(folder / "qa.jsonl", rows)


def test_split_votes_teach_less_certainty_than_unanimous_ones(finetune, data, tmp_path):
    sizes = []
    for name, votes in {"all": ([0, 0, 0], [1, 1, 1]), "split": ([0, 0, 1], [1, 1, 0])}.items():
        (folder := tmp_path / name).mkdir()
        finetune(folder / "out", "--rounds", 4, "--hold-out", "SITE3", dataset=voted(data, folder, votes))
        network = wiring.build_backbone(Settings(backbone=str(folder / "out"))).network
        sizes.append(float(network.trust[0, 0]))
    # The raw logits are smaller, so they need a larger scale to predict the majority.
    assert sizes[1] > 1.3 * sizes[0]
    assert read_manifest(folder / "out").cases.held_out == ["op10", "op11", "op9"]
    assert "### At `site3`" in (folder / "out/README.md").read_text()


def test_more_blocks_can_be_tuned_but_no_more_than_there_are(finetune, tmp_path):
    finetune(tmp_path, "--rounds", 1, "--tuned-blocks", 7, encoder="vit")
    assert read_manifest(tmp_path).design.tuned_blocks == 1


def test_members_leave_out_whole_sites_and_a_share_of_each_set():
    row = Example(0, Place(Path("qa.csv"), 1), Path("a.png"), CLEARED, "no")
    sited = [replace(row, image=Path(f"s{n}"), case=f"s{n}", site=f"site{n % 6}") for n in range(60)]
    videos = [replace(row, image=Path(f"v{n}"), case=f"v{n % 3}") for n in range(300)]
    folds = assign_folds(sited + videos, {each.image: int(not each.site) for each in sited + videos})
    assert len({(each.site, folds[each.image]) for each in sited}) == 6
    assert sorted(folds[each.image] for each in sited) == [0] * 20 + [1] * 20 + [2] * 20
    assert (
        len({(each.case, folds[each.image]) for each in videos})
        == 3
        == len({folds[it.image] for it in videos})
    )


def test_a_column_of_parts_of_the_body_does_not_decide_the_folds():
    row = Example(0, Place(Path("qa.csv"), 1), Path("a.png"), CLEARED, "no")
    rows = [replace(row, image=Path(f"{n}"), case=f"op{n // 4}", site=f"organ{n % 4}") for n in range(24)]
    unsited, sources = [replace(each, site=None) for each in rows], {each.image: 0 for each in rows}
    assert assign_folds(rows, sources) == assign_folds(unsited, sources)


def test_the_three_downloads_and_a_set_of_boxes_train_one_backbone_that_serves(finetune, tmp_path):
    anatomy, actions, criteria = (tmp_path / name for name in ("endoscapes", "cholect50", "sages"))
    endoscapes(tmp_path, [("gallbladder", [20, 10, 40, 30])], ds=[1, 2 / 3, 1 / 3])
    for video in ("VID68", "VID70"):
        cholect50(actions, video, {16: [triplet(2, 2, 2, TOP_LEFT)], 23: [triplet(0, 1, 0, TOP_LEFT)]})
    sages(criteria, "train", "00c5-a")
    for seed, path in enumerate(sorted([*anatomy.rglob("*.jpg"), *actions.rglob("*.png")])):
        disc("left", "top", "red", seed)[0].resize(open_image(path).size).save(path)
    boxes = boxed_set(tmp_path, "b", [["grasper"], ["hook"]])
    finetune(tmp_path / "out", actions, criteria, boxes, "--rounds", 1, dataset=anatomy)
    assert read_manifest(tmp_path / "out").cases.trained == ["00c5-a", "OP004", "VID68", "VID70", "b0", "b1"]
    with weightless_gate(wiring.build_backbone(Settings(backbone=str(tmp_path / "out")))) as gate:
        for question in ("Where is the gallbladder?", "What is the hook doing?", "CVS?"):
            assert "unfamiliar_question" not in gate.ask(tmp_path / "b0.png", question).reasons
