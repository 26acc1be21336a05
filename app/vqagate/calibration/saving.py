"""Saves a calibration with its page. Only a certificate replaces a file that may hold one."""

from contextlib import suppress
from pathlib import Path

from vqagate.core.errors import DataError
from vqagate.core.files import write_together
from vqagate.data.calibration_file import Calibration, read_calibration


def save(calibration: Calibration, page: bytes, out: Path) -> str:
    """It says what it did."""
    try:
        is_worth_keeping = out.is_file() and read_calibration(out).certified
    except DataError:
        is_worth_keeping = True
    remark, previous = "", None
    if is_worth_keeping and calibration.certified:
        previous = out.with_name(f"{out.name}.previous")
        remark = f" The file that was there is now {previous}."
    elif is_worth_keeping:
        remark = (
            f" {out} is left as it was. If this run is newer data of the same configuration, "
            "it casts doubt on that certificate: consider taking it out of use."
        )
        out = _failed(out)
    text = f"{calibration.model_dump_json(indent=2)}\n"
    write_together({out: text.encode(), page_beside(out): page}, backup=previous)
    return f"Wrote {out} and {page_beside(out)}.{remark}"


def page_beside(out: Path) -> Path:
    return out.with_name(f"{out.name.removesuffix('.json')}.html")


def earlier_attempts(out: Path) -> list[Calibration]:
    attempts = []
    for path in filter(Path.is_file, (out, _failed(out))):
        with suppress(DataError):
            attempts.append(read_calibration(path))
    return attempts


def _failed(out: Path) -> Path:
    return out.with_stem(f"{out.stem}-failed")
