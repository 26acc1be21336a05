import csv
import datetime
import json
import tempfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.files import BROUGHT, frame, parquet, put, workbook
from tests.support.images import encoded, noise
from tests.support.studies import command, read_jsonl, run_row, write_jsonl
from tests.support.weightless import ScriptedBackbone, without_weights
from vqagate.config import wiring
from vqagate.core.errors import DataError, InputError
from vqagate.data.datasets import Split, open_image, read_dataset
from vqagate.data.media import open_frame
from vqagate.data.runs.file import open_run
from vqagate.data.runs.rows import read_run
from vqagate.evaluation.plan import dataset_digest
from vqagate.evaluation.report.page import thumbnail

ROW = {"image": "a.png", "question": "Where?", "answer": "left"}
ASKS, ANSWERS = {"from": "human", "value": "<image>\nWhere?"}, {"from": "gpt", "value": "left"}


@pytest.fixture
def read(tmp_path):
    frame(tmp_path / "a.png")
    return lambda content: read_dataset(put(tmp_path / "q.json", content))


@pytest.mark.parametrize(
    "name",
    ["list.json", "llava.json", "answer.jsonl", "token.jsonl", "metadata.csv", "qa.xlsx", "train.parquet"],
)
def test_each_kind_of_table_gives_the_same_row(name):
    [row] = read_dataset(BROUGHT / name)
    assert (row.question, row.reference) == ("Where is the grasper?", "top left")
    assert open_image(row.image).tobytes() == open_frame(BROUGHT / "a.jpg").tobytes()


@pytest.mark.parametrize(
    "content",
    [
        ROW,
        {"version": 2, "data": [ROW]},
        {"q1": ROW},
        [{"imagePath": "a.png", "Prompt": "Where? <|image_1|>", "Ground Truth": "left", "label": 3}],
        [{"img": "a.png", "question": "[img-0]Where?", "answers": [{"answer": "left"}, {"answer": "Left"}]}],
        [{"image": ["a.png"], "conversations": [{"from": "system", "value": "Be brief."}, ASKS, ANSWERS]}],
        [{"images": ["a.png"], "texts": [{"user": "Where?", "assistant": "left"}]}],
        [{"image": "a.png", "conversations": json.dumps([ASKS, ANSWERS])}],
        {
            "messages": [
                {"role": "User", "content": [{"type": "image", "image": "a.png"}, {"text": "Where?"}]},
                {"role": "assistant", "content": [{"type": "text", "text": "left"}]},
            ]
        },
    ],
)
def test_other_tools_names_and_shapes(read, content):
    assert [(it.image.name, it.question, it.reference) for it in read(content)] == [
        ("a.png", "Where?", "left")
    ]


def test_each_turn_of_a_conversation_is_a_row(read):
    turns = [ASKS, ANSWERS, ASKS | {"value": "Is it <5 mm?"}, ANSWERS | {"value": "no"}]
    rows = read([{"image": "a.png", "video": "v1", "patient_id": 7, "conversations": turns}])
    assert [(it.number, it.question, it.reference, it.case) for it in rows] == [
        (0, "Where?", "left", "7"),
        (1, "Is it <5 mm?", "no", "7"),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (ROW | {"ground_truth": "secret"}, "answer and ground_truth could each be the reference"),
        (ROW | {"answer": "B", "choices": ["secret", "right"]}, "answer only points to a choice"),
        ({"image": "a.png", "question": "Secret?", "answers": ["left", "secret"]}, "its answers differ"),
        (ROW | {"image": ["a.png", "b.png"]}, "it has 2 images"),
        (ROW | {"image": "data:image/png;base64,secret"}, "image: an address or a data URL"),
        (ROW | {"image": "secret" * 500}, "image: .*at most 1024"),
        ({"image": "a.png", "conversations": [ASKS]}, "the conversation does not end with an answer"),
        ({"image": "a.png", "conversations": [ASKS, ASKS, ANSWERS]}, "its turns must go by pairs"),
        ({"conversations": [ASKS, ANSWERS]}, "image: missing"),
    ],
)
def test_what_is_ambiguous_is_refused_without_its_text(read, row, cause):
    with pytest.raises(DataError, match=f"q.json, item 2: {cause}") as refusal:
        read([ROW, row])
    assert "secret" not in str(refusal.value).lower()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xd0\xcf\x11\xe0\xa1", "an old .xls workbook"),
        (b"PK\x03\x04 and no more", "damaged, or is a zip archive"),
        (b"PAR1 and no more", "damaged or truncated Parquet"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ('[\n{"image": "a.png"},\n{]', "line 3: not valid JSON"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_true_cause(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


def test_a_table_with_no_column_that_was_once_ignored_keeps_the_digest_that_its_runs_recorded(tmp_path):
    put(tmp_path / "a.png", b"12345")
    row = {"image": "a.png", "question": "Where?", "reference": "left", "answer": "up"}
    table = write_jsonl(tmp_path / "q.jsonl", [row | {"split": "train"}, row | {"split": "test"}])
    assert dataset_digest(read_dataset(table, Split.ALL)) == "610bdf487c4e304e"


@pytest.mark.parametrize("time", ["1300.5", "1,300.5", "1.300,5", "1 300,5", "1.3005E+03", "21:40.5"])
def test_a_time_in_any_spelling(read, time):
    assert read([ROW | {"time": time}])[0].time == 1300.5


def test_a_workbook_reads_as_its_sheet_shows(tmp_path):
    frame(tmp_path / "a.png")
    header = ["File name", None, "Question", "Answer", "Case", "Time"]
    rows = [["Our questions"], [], header, ["a.png", 1, "How much?", 0.5, 7, datetime.time(0, 1, 23)], []]
    book = openpyxl.load_workbook(path := workbook(tmp_path / "q.xlsx", notes=[["By us"]], table=rows))
    book["table"]["D4"].number_format, book["table"]["E4"].number_format = "0%", "000"
    book.save(path)
    [row] = read_dataset(path)
    assert (row.reference, row.case, row.time, str(row.place)) == ("50%", "007", 83, f"{path}, row 4")


@pytest.mark.parametrize(
    ("answer", "sheets", "cause"),
    [
        ("#N/A", "a", "row 2: reference: missing"),
        (datetime.date(2026, 1, 2), "a", "row 2: reference: a date"),
        ("left", "ab", "on 2 sheets"),
    ],
)
def test_a_workbook_s_faults(tmp_path, answer, sheets, cause):
    rows = [list(ROW), ["a.png", "Where?", answer]]
    with pytest.raises(DataError, match=cause):
        read_dataset(workbook(tmp_path / "q.xlsx", **dict.fromkeys(sheets, rows)))


def embedded(seed, **fields):
    return ROW | {"image": {"bytes": encoded(noise((32, 32), seed), "PNG"), "path": "same.png"}} | fields


def test_embedded_frames_are_told_apart_by_their_bytes(tmp_path):
    seeds = [0, 1, 0, 2, 3]
    rows = read_dataset(path := parquet(tmp_path / "q.parquet", list(map(embedded, seeds)), row_group_size=2))
    assert len({it.image for it in rows}) == 4
    assert [open_image(it.image).tobytes() for it in rows] == [noise((32, 32), it).tobytes() for it in seeds]

    parquet(path, [embedded(9)])
    with pytest.raises(InputError, match="has changed"):
        open_image(rows[0].image)


def test_parquet_as_other_writers_encode_it(tmp_path):
    others = {
        "taken": pa.array([1_234_567_890_123_456_789], pa.timestamp("ns")),
        "votes": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int32())),
    }
    table = pa.table({name: [value] for name, value in embedded(0).items()} | others)
    encodings = {"question": "DELTA_BYTE_ARRAY", "answer": "DELTA_LENGTH_BYTE_ARRAY"}
    pq.write_table(table, tmp_path / "q.parquet", use_dictionary=False, column_encoding=encodings)
    [row] = read_dataset(tmp_path / "q.parquet")
    assert (row.question, row.reference, open_image(row.image).size) == ("Where?", "left", (32, 32))


def test_a_hugging_face_folder_gives_its_splits_and_its_classes_names(tmp_path):
    features = {"answer": {"_type": "ClassLabel", "names": ["no", "yes"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    for seed, name in enumerate(["train", "test"]):
        parquet(tmp_path / f"a/data/{name}-00000-of-00001.parquet", [embedded(seed, answer=seed)], metadata)
        frame(tmp_path / f"b/{name}/a.png")
        put(
            tmp_path / f"b/{name}/metadata.csv",
            f"file_name,question,answer\na.png,Is it?,{['no', 'yes'][seed]}",
        )
    for folder in (tmp_path / "a", tmp_path / "b"):
        assert [(it.split, it.reference) for it in read_dataset(folder)] == [("test", "yes")]
        assert [it.reference for it in read_dataset(folder, Split.TRAIN)] == ["no"]


def test_embedded_frames_reach_the_model_and_the_report_and_no_file(tmp_path, monkeypatch):
    without_weights(monkeypatch)
    monkeypatch.setattr(wiring, "build_backbone", lambda _: ScriptedBackbone())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    table, run = parquet(tmp_path / "q.parquet", [embedded(0), embedded(1)]), tmp_path / "run.jsonl"
    command("generate", table, "--out", run, "--limit", 1)
    assert "2 rows: 1 new, of which 0 failed" in command("generate", table, "--out", run)
    assert all(thumbnail(Path(row["image_path"])) for row in read_jsonl(run))
    assert {it.name for it in tmp_path.iterdir()} <= {"q.parquet", "run.jsonl", "run.jsonl.lock"}


def saved_as_csv(path, rows, write=str):
    with path.open("w", newline="") as file:
        cells = [[it if isinstance(it, str) else write(it) for it in row.values()] for row in rows]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([rows[0], *cells])
    return path


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_a_run_saved_as_csv_is_the_same_run(tmp_path, write):
    rows = [run_row(format_version=1, row=0, correct=False, configuration={"seed": 0, "paraphrases": None})]
    paths = write_jsonl(tmp_path / "run.jsonl", rows), saved_as_csv(tmp_path / "run.csv", rows, write)
    as_lines, as_table = ([row for _, row in read_run(path)] for path in paths)
    assert as_table == as_lines
    with pytest.raises(DataError, match="did not write it"), open_run(paths[1]):
        pass


def test_a_run_s_samples_must_be_a_list(tmp_path):
    assert [row.generated_answers for _, row in read_run(BROUGHT / "run.csv")] == [["top left", "top left"]]
    for samples in ("left; right", "['left' 'right']"):
        with pytest.raises(DataError, match="line 2: generated_answers: not valid JSON"):
            list(read_run(saved_as_csv(tmp_path / "run.csv", [run_row(generated_answers=samples)])))
