"""Excel's .xlsx workbooks. Each sheet is read as a table, and several sheets are tiers unless named after audio."""

import csv
import datetime
import io
import re
import warnings
import zipfile
import zlib
from typing import Any
from xml.etree.ElementTree import ParseError

from rhythmseg.annotations import table
from rhythmseg.annotations.annotation import Recordings, is_audio_name
from rhythmseg.annotations.columns import Hints
from rhythmseg.errors import InputError
from rhythmseg.files import MAX_FILE_BYTES, NotAnnotations, name_key

HOURS_AND_MINUTES = re.compile(r"h\]?\\?:m[^s]*$", re.IGNORECASE)


def read(data: bytes, hints: Hints) -> Recordings:
    try:
        sheets = _sheets_as_text(data)
    except (zipfile.BadZipFile, zlib.error, ParseError, EOFError, OSError, NotImplementedError):
        raise InputError("is cut off, has a password, or is not a workbook. Save it again as .xlsx.") from None
    tables: dict[str, Recordings] = {}
    refusals = []
    for title, text in sheets.items():
        try:
            tables[title] = table.read(text, hints)
        except NotAnnotations as error:
            refusals.append(error)
        except InputError as error:
            error.message = f"in the sheet {title!r}, {error.message}"
            raise
    if refusals and not tables:
        raise refusals[0]
    if len(tables) == 1:
        return tables.popitem()[1]
    if all(list(found) == [""] and _names_audio(title, hints) for title, found in tables.items()) and tables:
        return {title: found[""] for title, found in tables.items()}
    recordings: Recordings = {}
    for title, found in tables.items():
        for name, tiers in found.items():
            renamed = {"/".join(filter(None, [title, tier])): segments for tier, segments in tiers.items()}
            recordings.setdefault(name, {}).update(renamed)
    return recordings or {"": {"": []}}


def _names_audio(title: str, hints: Hints) -> bool:
    return is_audio_name(title) or name_key(title) in (hints.audio_names or ())


def _sheets_as_text(data: bytes) -> dict[str, str]:
    """Each sheet that holds anything, as TSV. With defusedxml installed, openpyxl refuses XML entities."""
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise _too_large()
    sheets = {}
    cells = letters = 0
    with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions, which hold no labels.
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state a wrong size.
            rows = []
            for row in sheet.iter_rows():
                rows.append([_text(cell) for cell in row])
                # A small file can have vast empty stretches, or use one long text in every cell.
                cells += len(row) + 1
                letters += sum(map(len, rows[-1]))
                if cells > table.MAX_CELLS or letters > MAX_FILE_BYTES:
                    raise _too_large()
            if any(map(any, rows)):
                sheets[sheet.title] = _as_tsv(rows)
    return sheets


def _text(cell: Any) -> str:
    value = cell.value
    if not isinstance(value, datetime.time | datetime.timedelta):
        return "" if value is None else str(value)
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    minutes, seconds = divmod(value.total_seconds(), 60)
    if minutes and not seconds and HOURS_AND_MINUTES.search(cell.number_format):
        # Excel takes a typed 1:30 for an hour and a half. In a column of times, this text gets a message.
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f} as hours and minutes"
    return str(value.total_seconds())


def _as_tsv(rows: list[list[str]]) -> str:
    margin = min(row.index(next(filter(None, row))) for row in rows if any(row))
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(row[margin:] for row in rows)
    return text.getvalue()


def _too_large() -> InputError:
    limit = f"{MAX_FILE_BYTES // 10**6} MB unpacked, or {table.MAX_CELLS:,} cells"
    return InputError(f"is over the limit for a workbook ({limit}). Save its labels as CSV.")
