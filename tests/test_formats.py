"""Files as other programs save them, and ours as other programs read them."""

import csv
import datetime
import json
import zipfile
from pathlib import Path
from xml.dom import minidom

import openpyxl
import pympi
import pytest
from conftest import add_recording, ok, refused

from rhythmseg import InputError, Segment, annotations
from rhythmseg.annotations import FORMATS, Annotation

CASES = Path(__file__).parent / "cases"
SLOW_FAST = [(0, 12.5, "slow"), (12.5, 30, "fast")]
TWO = {"a": [(0.5, 1.5, "call"), (2, 3, "song")], "b": [(0.25, 1, "song")]}
OVERLAPPING = [Segment(0, 2, "진양조"), Segment(1, 3.25, '<say> & "b"'), Segment(3, 4, "c")]


def as_rows(segments):
    return [(each.start, each.end, each.label) for each in segments]


def rows(path, **options):
    (annotation,) = annotations.read(Path(path), **options)
    return as_rows(annotation.segments)


def by_recording(path):
    return {annotations.stem_of(each): as_rows(each.segments) for each in annotations.read(Path(path))}


def saved(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("boundaries.txt", [(0, 0.4, "Silence"), (0.4, 12.5, "intro"), (12.5, 30, "verse")]),
        ("chinese-excel.csv", [(0, 12.5, "慢板"), (12.5, 30, "原板")]),
        ("russian-excel.csv", [(0, 12.5, "запев"), (12.5, 30, "припев")]),
        ("double-tab.lab", [(0, 1, "silence"), (1, 12.5, "intro"), (12.5, 30, "verse")]),
        ("first-label-is-a-header-word.txt", [(0, 4.5, "Start"), (4.5, 20, "verse"), (20, 31, "chorus")]),
        ("object-values.jams", [(0.5, 1.5, "dog"), (2, 3, "dog")]),
        ("segment-columns.csv", [(0, 12.5, "theme_01_01"), (12.5, 30, "solo_01_01")]),
        ("reaper-regions.csv", SLOW_FAST),
        ("elan-export-no-header.txt", SLOW_FAST),
        ("elan.eaf", SLOW_FAST),
        ("regions.svl", SLOW_FAST),
        ("workbook.xlsx", SLOW_FAST),
        ("speakers.rttm", SLOW_FAST),
        ("subtitles.srt", SLOW_FAST),
    ],
)
def test_cases(name, expected):
    assert rows(CASES / name) == expected


def test_what_is_guessed_or_left_out_is_said():
    assert "line 4: the label at 30.015 s" in ok("convert", CASES / "double-tab.lab", "-").err
    assert "--encoding" in ok("convert", CASES / "russian-excel.csv", "-").err
    assert "time, value and label" in refused("convert", CASES / "time-values.csv", "-")


def test_a_column_for_each_tier():
    export = CASES / "elan-export-tier-columns.txt"
    assert rows(export, tier="rhythm") == SLOW_FAST
    assert rows(export, tier="comment") == [(3, 4, "cough")]
    assert "'rhythm', 'comment'" in refused("convert", export, "-")
    assert rows(CASES / "segment-columns.csv", tier="instrument") == [(0, 12.5, "tp,p,b"), (12.5, 30, "s_tp,b_p")]


def test_an_encoding_can_be_given():
    Path("a.csv").write_bytes("0,1,북\n".encode("cp949"))
    result = ok("convert", "a.csv", "-", "--encoding", "cp949")
    assert (result.out, result.err) == ("start,end,label\n0.0,1.0,북\n", "")
    assert "not text in the encoding utf-8" in refused("convert", "a.csv", "-", "--encoding", "utf-8")
    assert "not an encoding" in refused("convert", "a.csv", "-", "--encoding", "zip")


@pytest.mark.parametrize(
    "text",
    [
        "0.0 slow\n12.5 fast\n30 end\n",
        "0,0 slow\n12,5 fast\n30,0 end\n",
        "rhythm\t\t0.0\t12.5\t12.5\tslow\t\nrhythm\t\t12.5\t30.0\t17.5\tfast\t\n",
        "0,0;slow\n12,5;fast\n30;End\n",
        "My list\n0:00 slow\n0:12.5 fast\n0:30 END\n",
        "time,value,label\n0,120,slow\n12.5,138,fast\n30,0,End\n",
        "0.0\tSilence\n0.0\tslow\n12.5\tfast\n30.0\tEnd\n",
        "0\t12.5\t\tslow\n12.5\t30\tfast\n",
        "rhythm\tKim\t0.0\t12.5\t12.5\tslow\nrhythm\tKim\t12.5\t30.0\t17.5\tfast\n",
        "rhythm\t00:00:00.000\t00:00:12.500\t00:00:12.500\tslow\nrhythm\t00:00:12.500\t00:00:30.000\t0:17.5\tfast\n",
        "id,start,end,label,key\n2,12.5,30,fast,G\n1,0,12.5,slow,C\n",
    ],
)
def test_other_spellings_of_two_sections(text):
    assert rows(saved("a.txt", text)) == SLOW_FAST


@pytest.mark.parametrize("text", ["start,fin,label\n0,1,a\n5,6,b\n", "label,start,fin\na,0,1\nb,5,6\n"])
def test_a_table_whose_ends_have_an_unknown_name_is_no_list_of_boundaries(text):
    assert "unless that is 'fin'" in refused("convert", saved("a.csv", text), "-")


def test_onsets_are_not_taken_for_boundaries():
    assert "boundaries or points" in refused("convert", saved("a.txt", "0.5\tkick\n1.0\tsnare\n"), "-")


@pytest.mark.parametrize("name", ["two-recordings.csv", "two-recordings.selections.txt"])
def test_a_table_for_two_recordings(name):
    assert by_recording(CASES / name) == TWO
    ok("convert", CASES / name, "out")
    assert {path.stem: rows(path) for path in Path("out").iterdir()} == TWO


@pytest.mark.parametrize(
    ("header", "a", "b"),
    [
        ("Quelle,start,end,label\n", "x/a.WAV", "x\\b.mp3"),
        ("name,start,end,label\n", "a.wav", "b.wav"),
        ("recording_id,start,end,label\n", "a", "b"),
        ("track,start,end,label\n", "a", "b"),
        ("", "a.wav", "b.wav"),
    ],
)
def test_the_column_of_recordings_is_found_whatever_its_name(header, a, b):
    assert by_recording(saved("all.csv", f"{header}{a},0.5,1.5,call\n{a},2,3,song\n{b},0.25,1,song\n")) == TWO


def test_a_column_that_might_name_recordings_is_never_merged():
    table = saved("all.csv", "bird,start,end,label\na,0.5,1.5,call\na,2,3,song\nb,0.25,1,song\n")
    assert "start again with each new value in the column 'bird'" in refused("convert", table, "-")
    for stem in "ab":
        add_recording(Path(), stem, None)
    assert ok("convert", table, "-").out.startswith("file,start,end,label\na,0.5")
    sorted_by_label = "start,end,label,latin\n0,1,owl,Strix\n4,5,owl,Strix\n2,3,wren,Troglodytes\n"
    assert len(rows(saved("one.csv", sorted_by_label))) == 3


def test_raven_times_that_run_through_several_files_need_offsets():
    text = (CASES / "two-recordings.selections.txt").read_text().replace("File Offset (s)", "Power")
    assert "File Offset" in refused("convert", saved("all.txt", text), "out")


def test_names_in_a_table_stay_within_the_output_folder():
    ok("convert", saved("all.csv", "file,start,end,label\n../../a.wav,0,1,x\n/kim/a.wav,0,1,y\n"), "deep/er/out")
    assert sorted(path.as_posix() for path in Path("deep").rglob("*.csv")) == [
        "deep/er/out/a.csv",
        "deep/er/out/kim/a.csv",
    ]


def test_rttm_holds_many_recordings():
    lines = [";; comment", "SPKR-INFO a 1 <NA> <NA> <NA> unknown call <NA> <NA>"]
    for stem, turns in TWO.items():
        lines += [f"SPEAKER {stem} 1 {start} {end - start} <NA> <NA> {who} <NA> <NA>" for start, end, who in turns]
    assert by_recording(saved("all.rttm", "\n".join(lines))) == TWO
    assert "line 3" in refused("convert", saved("all.rttm", "\n".join(lines).replace("SPEAKER", "SPEKER", 1)), "-")


def test_subtitles_lose_their_style_and_a_broken_one_is_refused():
    text = "1\n01:00:00,250 --> 01:00:02,000\n<i>two</i>\nlines\n\n"
    assert rows(saved("a.srt", text)) == [(3600.25, 3602, "two lines")]
    numbers = "".join(f"{at + 1}\n00:00:0{at},000 --> 00:00:0{at + 1},000\n{['7', '', '8'][at]}\n\n" for at in range(3))
    assert rows(saved("a.srt", numbers)) == [(0, 1, "7"), (1, 2, ""), (2, 3, "8")]
    assert "line 7" in refused("convert", saved("a.srt", text + "2\n01:00:0x --> 01:00:04,000\nb\n"), "-")
    assert "not laid out as subtitles" in refused("convert", saved("a.srt", "Lyrics\n"), "-")


def test_a_cue_sheet_runs_to_the_end_of_its_audio():
    sheet = saved(
        "my album.cue",
        'REM DATE 1999\nTITLE "Album"\nFILE "my album.wav" WAVE\n  TRACK 01 AUDIO\n    TITLE "slow"\n'
        "    INDEX 01 00:00:00\n  TRACK 02 AUDIO\n    INDEX 00 00:01:00\n    INDEX 01 00:01:15\n",
    )
    assert "does not say where 'Track 02' ends" in ok("convert", sheet, "-").err
    add_recording(Path(), "my album", None, seconds=3)
    assert ok("convert", sheet, "-").out == "start,end,label\n0.0,1.2,slow\n1.2,3.0,Track 02\n"


def test_elan_tiers_that_refer_to_others_and_a_media_offset():
    document = pympi.Eaf()
    document.add_linked_file("a.wav", time_origin=500)
    document.add_linguistic_type("gloss", "Symbolic_Association", timealignable=False)
    document.add_tier("rhythm")
    document.add_tier("mood", "gloss", parent="rhythm")
    document.add_annotation("rhythm", 1000, 2500, "slow")
    document.add_ref_annotation("mood", "rhythm", 1200, "sad")
    document.to_file("a.eaf")
    assert "Choose one of 'rhythm', 'mood' with" in refused("convert", "a.eaf", "-")
    assert rows("a.eaf", tier="mood") == [(1.5, 3, "sad")]
    unaligned = saved("b.eaf", (CASES / "elan.eaf").read_text().replace(' TIME_VALUE="12500"', ""))
    assert "no times of their own" in refused("convert", unaligned, "-")


def workbook(**sheets):
    book = openpyxl.Workbook()  # Its first sheet stays empty.
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    return book


def test_a_workbook_with_times_as_excel_keeps_them():
    table = [
        ["My labels"],
        [None, "Start", "End", "Label"],
        [None, datetime.time(0), datetime.time(0, 0, 12, 500_000), "slow"],
        [None, 12.5 / 86_400, datetime.timedelta(seconds=30), "fast"],
    ]
    book = workbook(notes=[["Made in 1999"]], rhythm=table)
    book["rhythm"]["B4"].number_format = "mm:ss.0"
    book.save("a.xlsx")
    assert rows("a.xlsx") == SLOW_FAST
    book["rhythm"]["C4"] = datetime.time(1, 30)
    book["rhythm"]["C4"].number_format = "h:mm"
    book.save("a.xlsx")
    assert "line 4: in the sheet 'rhythm', '1:30 as hours and minutes'" in refused("convert", "a.xlsx", "-")


def test_the_sheets_of_a_workbook_are_tiers():
    workbook(Kim=SLOW_FAST, Lee=[(0, 1, 7)]).save("a.xlsx")
    assert "'Kim', 'Lee'" in refused("convert", "a.xlsx", "-")
    assert rows("a.xlsx", tier="Lee") == [(0, 1, "7")]


def with_sheet(change):
    with zipfile.ZipFile(CASES / "workbook.xlsx") as old, zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("sheet1.xml") else old.read(name))
    return Path("a.xlsx")


def test_xml_entities_are_never_read():
    entity = '<!DOCTYPE x [<!ENTITY e "slow">]>'
    for name in "elan.eaf", "regions.svl":
        _, body = (CASES / name).read_text().replace("<!DOCTYPE sonic-visualiser>", "").split("\n", 1)
        assert "entities" in refused("convert", saved(name, entity + body.replace("slow", "&e;")), "-")
    with pytest.raises(InputError, match=r"EntitiesForbidden|could not read"):
        rows(with_sheet(lambda xml: entity.encode() + xml[xml.index(b"<worksheet") :]))


def test_a_small_workbook_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr(annotations.table, "MAX_CELLS", 1000)
    monkeypatch.setattr(annotations.workbook, "MAX_FILE_BYTES", 10**6)
    for change in (lambda xml: xml + b" " * 10**6), (lambda xml: xml.replace(b'<row r="3"', b'<row r="999999999"')):
        assert "over the limit" in refused("convert", with_sheet(change), "-")


@pytest.mark.parametrize("name", ["elan.eaf", "regions.svl", "workbook.xlsx"])
def test_a_cut_off_file_is_refused(name):
    Path(name).write_bytes((CASES / name).read_bytes()[:400])
    assert "cut off" in refused("convert", name, "-")


def test_outside_readers_take_our_elan_svl_and_raven_files():
    annotation = Annotation(OVERLAPPING, "a.wav", 5, sample_rate=48_000)
    expected = as_rows(OVERLAPPING)
    document = pympi.Eaf(saved("a.eaf", FORMATS["elan"].write(annotation)))
    found = [row for tier in document.get_tier_names() for row in document.get_annotation_data_for_tier(tier)]
    assert sorted((start / 1000, end / 1000, label) for start, end, label in found) == expected
    assert len(document.get_tier_names()) == 2

    layer = minidom.parseString(FORMATS["svl"].write(annotation))
    assert layer.getElementsByTagName("model")[0].getAttribute("sampleRate") == "48000"
    point = layer.getElementsByTagName("point")[1]
    assert [point.getAttribute(key) for key in ("frame", "duration", "label")] == ["48000", "108000", expected[1][2]]

    lines = annotations.write_many(FORMATS["raven"], [annotation, annotation]).splitlines()
    last = list(csv.DictReader(lines, delimiter="\t"))[-1]
    columns = "Selection", "Begin Time (s)", "End Time (s)", "File Offset (s)", "Annotation"
    assert [last[column] for column in columns] == ["6", "8.0", "9.0", "3.0", "c"]


def test_a_layer_counts_in_the_samples_of_the_audio_beside_it():
    add_recording(Path(), "a")
    assert 'frame="8000" value="1" duration="8000"' in ok("convert", "a.csv", "-", "--format", "svl").out


def test_label_studio_predictions_stay_predictions():
    text = FORMATS["label-studio"].write(Annotation([Segment(0.0, 1.0, "a", 0.5)], "a.wav", is_prediction=True))
    assert json.loads(text)[0].keys() == {"data", "predictions"}
    assert ok("convert", saved("a.json", text), "-").out == "start,end,label,confidence\n0.0,1.0,a,0.5\n"
    assert ok("convert", "a.json", "-", "--format", "label-studio").out == text
    submitted = json.loads(FORMATS["label-studio"].write(Annotation([Segment(0, 2, "b")], "b.wav")))
    assert by_recording(saved("export.json", json.dumps(json.loads(text) + submitted))) == {"b": [(0, 2, "b")]}
