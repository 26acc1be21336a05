"""A case's name has one form, however it was encoded on its way here."""

import unicodedata
from contextlib import suppress

from sqlalchemy import Connection, func, select

from vqagate.limits import MAX_CASE_CHARS
from vqagate.store.schema import decisions

LOST_LETTER = "\N{REPLACEMENT CHARACTER}"


def case_name(text: str) -> str:
    """Composed (NFC), and with UTF-8 that was taken for Latin-1 read again, as HTTP's headers need."""
    name = text
    with suppress(UnicodeError):
        name = name.encode("latin-1").decode()
    name = unicodedata.normalize("NFC", name).strip()
    return name if name == text else case_name(name)


def readable_case(text: str) -> str | None:
    """For a name on its way in. Two names that have each lost a letter could become one."""
    name = case_name(text)
    if len(name) > MAX_CASE_CHARS or not name.isprintable() or LOST_LETTER in name:
        raise ValueError(f"A case's name takes up to {MAX_CASE_CHARS} printable characters, in UTF-8")
    return name or None


def case_key(text: str) -> str:
    """Letter case tells no cases apart, here or in a calibration."""
    return case_name(text).casefold()


def count_cases(connection: Connection) -> dict[str, int]:
    """The number of decisions under each name."""
    counts = select(decisions.c.case_id, func.count()).group_by(decisions.c.case_id)
    return {name: count for name, count in connection.execute(counts) if name}


def count_spellings(connection: Connection, case: str) -> dict[str, int]:
    """Compared here, because each database folds the capitals of other scripts in its own way."""
    key = case_key(case)
    return {name: count for name, count in count_cases(connection).items() if case_key(name) == key}
