"""Writes an exported run to disk, with the frames that are kept in a folder beside it."""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from vqagate.review.export import exported_lines
from vqagate.review.frames import FrameFolder
from vqagate.review.marks import Names
from vqagate.store import AuditTrail, ConfigurationUse
from vqagate.store.scratch import staged_records


@dataclass(frozen=True)
class WrittenRun:
    frames: FrameFolder
    hand_picked: int  # rows that `calibrate` will leave out
    waiting: int


def write_run(
    trail: AuditTrail, use: ConfigurationUse, path: Path, day_as_case: bool, with_frames: bool, names: Names
) -> WrittenRun:
    frames, hand_picked, waiting = FrameFolder(trail, path.with_name(f"{path.stem}-frames")), 0, 0
    with (
        ExitStack() as folder,
        staged_records(path, replace=False) as partial,
        partial.open("w", encoding="utf-8", newline="") as file,
    ):
        for page in exported_lines(trail, use, day_as_case, names=names):
            # Not `splitlines`, which also breaks at separators that a JSON string may hold.
            for line in page.split("\n")[:-1]:
                row = json.loads(line)
                is_waiting = row.get("review_doubt") == "waiting"
                hand_picked += "review_lot" not in row and row["reviewed_share"] < 1
                waiting += is_waiting
                stored = trail.get(row["decision_id"]) if with_frames and not is_waiting else None
                if stored and stored.has_frame and not frames.is_made:
                    folder.enter_context(frames.made())
                image = frames.add(stored) if stored and frames.is_made else None
                framed = image and json.dumps(row | {"image_path": image}, ensure_ascii=False)
                file.write(f"{framed or line}\n")
    return WrittenRun(frames, hand_picked, waiting)
