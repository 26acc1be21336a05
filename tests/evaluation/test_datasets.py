from collections import Counter

import pytest

from tests.support.images import scene
from tests.support.studies import dataset
from vqagate.core.errors import DataError
from vqagate.data.datasets import Split, read_dataset
from vqagate.data.datasets.selection import select

CSV = 'image,question,reference,case\nf/a.png,Où est-il?,"left, top",1\nf/a.png,How many?,2,1\n'
JSONL = (
    '{"image": "f/a.png", "question": "Où est-il?", "reference": "left, top", "case": 1}\n'
    '{"image": "f/a.png", "question": "How many?", "reference": 2, "case": 1.0, "key": NaN}\n'
)
SAVED_AS = {
    "csv": CSV,
    "jsonl": JSONL,
    "jsonl, BOM and blank lines": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old Mac": CSV.replace("\n", "\r"),
    "semicolons": CSV.replace(",", ";").replace('"left; top"', "left, top"),
    "tabs": CSV.replace(",", "\t").replace("\t ", ", "),
    "letter case": CSV.replace("image,question,reference", "Image, QUESTION ,Reference"),
    "title": "Our questions, 2026\nsep=,\n\n" + CSV,
    "empty rows": CSV.replace("\n", "\n,,,\n\n"),
    "empty columns": CSV.replace("\n", ",,\n"),
    "backslashes": CSV.replace("/", "\\"),
    "no-break spaces": CSV.replace(" ", "\xa0"),
}


def put(path, text=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if text is None:
        scene((32, 32)).save(path)
    else:
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_a_case_is_one_case_in_any_letter_case(tmp_path):
    put(tmp_path / "f/a.png")
    table = put(tmp_path / "q.csv", CSV.replace(",1\n", ",Op5\n", 1).replace(",1\n", ",op5\n"))
    assert [example.case for example in read_dataset(table)] == ["Op5", "Op5"]


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    image = put(tmp_path / "f/a.png")
    rows = [
        (e.image, e.question, e.reference, e.key, e.case) for e in read_dataset(put(tmp_path / "q.csv", text))
    ]
    assert rows == [(image, "Où est-il?", "left, top", None, "1"), (image, "How many?", "2", None, "1")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n" + CSV + "\nf/none.png,Where?,left,1\n", r", line 6: no image at .*none.png"),
        (CSV + "f/a.png,Where?,,1\n", ", line 4: reference: missing or empty"),
        (CSV + "f/a.png,Where?,left, top,1\n", ", line 4: more cells than the header"),
        (CSV + 'f/a.png,Where?,"left,1\nf/a.png,What?,hook,1\n', ", line 4: a quote is not closed"),
        (CSV + 'f/a.png,Where?,"left,1\nf/a.png,What?,hook,1', ", line 4: a quote is not closed"),
        (CSV + 'f/a.png,"Where?,left,1\nf/a.png,"What?",hook,1\n', ", line 4: a quote is not closed"),
        (CSV + "f/a.png,???,left,1\n", ", line 4: The question is empty"),
        (CSV.replace("reference", "remark"), " has no header.*lacks reference"),
        (CSV.replace("case", "Image"), ", line 1: two fields have the same name"),
        (CSV.encode("utf-16"), " is not UTF-8"),
        (CSV.encode("cp1252"), " is not UTF-8"),
        (JSONL + '{"image": "f/a.png", "ques', ", line 3: not valid JSON"),
        (JSONL + "[" * 100_000, ", line 3: not valid JSON .nested too deeply"),
        ("[1, 2]", ", item 1: not a JSON object"),
        (JSONL + " " * 5_000_000, ", line 3: longer than 4 MB"),
        ("", " holds no questions"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_fault_is_named_by_file_and_line(tmp_path, text, message):
    put(tmp_path / "f/a.png")
    with pytest.raises(DataError, match=f"q.csv{message}"):
        read_dataset(put(tmp_path / "q.csv", text))


@pytest.mark.parametrize("frames", ["left_frames", "left_fr"])
def test_the_endovis18_layout(tmp_path, frames):
    for number in (1, 2, 5, 11, 16):
        sequence = tmp_path / f"seq_{number}"
        put(sequence / frames / "frame000.png")
        put(
            sequence / "vqa/Sentence/frame000_QA.txt",
            "\r\nwhere is suction located?|it is at left-top\r\n\r\n",
        )
        put(sequence / "vqa/Classification/frame000_QA.txt", "What is the state of suction?|Idle|1,2,30,40")

    examples = read_dataset(tmp_path)
    assert [(e.case, e.reference, e.type, e.place.line) for e in examples] == [
        (case, "it is at left-top", "location", 2) for case in ("seq_1", "seq_5", "seq_16")
    ]
    assert examples[0].image == tmp_path / "seq_1" / frames / "frame000.png"
    trained = read_dataset(tmp_path, Split.TRAIN, "classification")
    assert [(e.case, e.reference) for e in trained] == [("seq_2", "Idle"), ("seq_11", "Idle")]


@pytest.mark.parametrize(
    ("text", "image"),
    [
        ("{}/qa/03436.txt", "{}/03436.png"),
        ("QA/open/{}/03436.txt", "images/{}/03436.png"),
        ("QA/{}/03436.txt", "images/{}/03436.png"),
    ],
)
def test_the_pitvqa_layouts(tmp_path, text, image):
    for video in ("video_01", "video_02", "video_24"):
        put(tmp_path / image.format(video))
        put(tmp_path / text.format(video), "What is the next surgical step?|it is sellotomy\n")
    assert [(e.case, e.image) for e in read_dataset(tmp_path)] == [
        (video, tmp_path / image.format(video)) for video in ("video_02", "video_24")
    ]
    assert len(read_dataset(tmp_path, Split.ALL)) == 3

    put(tmp_path / text.format("video_02"), "\nno separator here\n")
    with pytest.raises(DataError, match=r"03436.txt, line 2: expected question\|answer"):
        read_dataset(tmp_path)


def test_the_endovis18_vqla_layout_alone_and_beside_vqa(tmp_path):
    image = put(tmp_path / "seq_1/left_frames/frame007.png")
    put(tmp_path / "seq_1/vqla/label/frame007_QA.txt", "Where is suction located?|left-top|3, 4, 20, 30\n")
    assert [(e.image, e.case, e.reference) for e in read_dataset(tmp_path)] == [(image, "seq_1", "left-top")]

    put(tmp_path / "seq_1/vqa/Classification/frame007_QA.txt", "What organ is being operated?|kidney")
    assert [read_dataset(tmp_path, None, it)[0].reference for it in (None, "VQLA")] == ["kidney", "left-top"]


@pytest.mark.parametrize("frames", ["cropped_image", "cropped_images"])
def test_the_cholec80_layout(tmp_path, frames):
    for video in (1, 5, 31):
        put(tmp_path / f"{frames}/{video}/100.png")
        put(tmp_path / f"Classification/{video}/100_QA.txt", "how many tools are operating?|2")
        put(tmp_path / f"Sentence/{video}/100_QA.txt", "how many tools are operating?|two are operating")
    assert [(e.case, e.image, e.reference, e.type) for e in read_dataset(tmp_path)] == [
        (f"video{video:02}", tmp_path / f"{frames}/{video}/100.png", "two are operating", "count")
        for video in (5, 31)
    ]
    [trained] = read_dataset(tmp_path, Split.TRAIN, "classification")
    assert (trained.case, trained.reference) == ("video01", "2")


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(DataError, match="neither an EndoVis18-VQA folder"):
        read_dataset(tmp_path)


def test_a_limit_draws_across_cases_and_a_higher_one_only_adds_rows(tmp_path):
    examples = read_dataset(dataset(tmp_path))
    assert Counter(example.case for example in select(examples, 6)) == {"op0": 2, "op1": 2, "op2": 2}
    assert set(select(examples, 4)) < set(select(examples, 7)) < set(select(examples, 99)) == set(examples)
