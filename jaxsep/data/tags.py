"""A table of tags, as a spreadsheet saves it: a row for each clip, with its file name first.

Either the next column lists the clip's tags, or each further column is a tag, and its cells say yes or no.
"""

import csv
import io
import re
from collections.abc import Mapping

from etils import epath

from jaxsep.errors import UserError

_YES, _NO = {"1", "1.0", "1,0", "x", "y", "yes", "true"}, {"", "0", "0.0", "0,0", "-", "n", "no", "false"}
_LIST_HEADINGS = {"tag", "tags", "label", "labels"}


def read_tags(path: epath.Path, clips: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """The tags of each file in the table. `clips` gives the file for each casefolded name that may stand for it."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8; save it as CSV UTF-8") from None
    readings = [
        list(csv.reader(io.StringIO(text, newline=None), delimiter=mark, skipinitialspace=True)) for mark in ",;\t"
    ]

    def clip(row: list[str]) -> str | None:
        return clips.get(row[0].strip().replace("\\", "/").casefold()) if row else None

    table = max(readings, key=lambda rows: sum(1 for row in rows if clip(row)))
    rows = [
        (line, [cell.strip().casefold() for cell in row]) for line, row in enumerate(table, 1) if "".join(row).strip()
    ]
    start = next((index for index, (_, row) in enumerate(rows) if clip(row)), 0)
    if start == 0:
        raise UserError(f"{path} should have a header such as file,tags, and then a row for each audio file")
    headings, tags = rows[start - 1][1][1:], {}
    for line, row in rows[start:]:
        if not (file := clip(row)) or file in tags:
            raise UserError(
                f"{path}, line {line}: '{row[0]}' is {'listed twice' if file else 'not an audio file here'}"
            )
        if _LIST_HEADINGS.intersection(headings[:1]):
            listed = row[1:] if not any(headings[1:]) else row[1:2]  # unquoted commas spill into further cells
            tags[file] = tuple(tag.strip() for cell in listed for tag in re.split("[,;|]", cell) if tag.strip())
        elif unclear := set(row[1:]) - _YES - _NO:
            raise UserError(f"{path}, line {line}: '{min(unclear)}' is neither 1 nor 0; name a column of lists 'tags'")
        else:
            tags[file] = tuple(heading for heading, cell in zip(headings, row[1:], strict=False) if cell in _YES)
    return tags
