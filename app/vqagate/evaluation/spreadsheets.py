"""Text for a file that people open in a spreadsheet."""

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def as_cell(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula. A leading apostrophe makes it text."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value
