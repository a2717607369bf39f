"""CSV as spreadsheets write it and read it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rhythmseg.errors import InputError

DELIMITERS = "\t;,|"
Row = tuple[int, list[str]]  # Line number and cells.
# A lone sign or a plain number is no formula. Leading apostrophes count, so that escaping can be undone.
FORMULA = re.compile(r"'*(?![-+]?[\d.]*\Z)[-+=@].", re.DOTALL)


def rows(text: str, delimiter: str, quoted: bool = True) -> Iterator[Row]:
    """The rows that hold anything."""
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip(f" {DELIMITERS}"):
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"cannot read this row ({error}). Check its quotation marks.", line=line) from None


def write(table: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row] for row in table
    )
    return text.getvalue()


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
