"""Corpora and tables that could be taken for something that they are not."""

from pathlib import Path

import openpyxl
import pytest
from conftest import add_recording, ok, refused


@pytest.mark.parametrize(
    "table",
    [
        "start,end,label,concert\n1,2,call,X\n3,4,song,Y\n5,6,call,X\n7,8,song,Y\n",
        "song,start,end,label\nX,1,2,a\nX,3,4,b\nY,5,6,b\nY,7,8,a\n",
        "song,start,end,label\nX,1,2,a\n,3,4,b\nY,1,2,b\n,3,4,a\n",
    ],
)
def test_a_column_that_might_name_recordings_is_never_ignored(table):
    Path("all.csv").write_text(table)
    assert "`file` if it names recordings" in refused("convert", "all.csv", "-")
    add_recording(Path(), "all", None, seconds=8)
    assert len(ok("convert", "all.csv", "-").out.splitlines()) == 5


def test_sheets_that_are_named_after_audio_are_recordings():
    book = openpyxl.Workbook()
    for stem in "ab":
        add_recording(Path(), stem, None)
        book.create_sheet(stem).append([0, 1, f"in {stem}"])
    book.save("labels.xlsx")
    assert ok("convert", "labels.xlsx", "-").out.splitlines()[1:] == ["a,0.0,1.0,in a", "b,0.0,1.0,in b"]


def test_minutes_and_seconds_with_a_point_are_not_read_as_seconds():
    Path("a.csv").write_text("start (mm.ss),end (mm.ss),label\n1.30,2.15,a\n")
    assert "1:30" in refused("convert", "a.csv", "-")


def test_split_folders_may_be_called_sets():
    for stem in "train_set/a", "Val Data/b", "test-set/c", "test-set/d":
        add_recording(Path("corpus"), stem)
    splits = ok("check", "corpus", "--json").json["splits"]
    assert [splits[part]["recordings"] for part in ("train", "val", "test")] == [1, 1, 2]


def test_two_spellings_of_a_performer_are_one_person():
    names = ["Dvořák", "Dvorak", "Kim So-hee", "Kim Sohee", "김소희"]
    for number in range(5):
        add_recording(Path("corpus"), str(number))
    rows = [f"{number}.wav,{name}\n" for number, name in enumerate(names)]
    Path("corpus/recordings.csv").write_text("".join(["file,performer\n", *rows]), encoding="utf-8")
    splits = ok("check", "corpus", "--json").json["splits"]
    assert sorted(part["recordings"] for part in splits.values()) == [1, 2, 2]


def test_a_few_clips_still_get_two_classes_to_test():
    for number in range(8):
        add_recording(Path("corpus"), f"{'bird' if number < 3 else 'song'}/{number}", None)
    assert len(ok("check", "corpus", "--as", "sections", "--json").json["splits"]["test"]["labels"]) == 2
