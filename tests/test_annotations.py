import csv
import io
import json
import unicodedata
from dataclasses import replace
from pathlib import Path

import jams
import mir_eval
import pytest
from conftest import ok, refused
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid

from rhythmseg import InputError, Segment, annotations, files
from rhythmseg.annotations import FORMATS, Annotation
from rhythmseg.timeline.segments import in_order

CLEAN = [Segment(0.5, 61.25, "Aniri"), Segment(61.25, 90, "Ring motif")]
OVERLAPPING = [Segment(0, 2, "진양조", 0.5), Segment(1, 3, 'say "b"', 0.25), Segment(3, 4, "c", 0.75)]


def read(text, suffix=".csv", encoding="utf-8", tier=None):
    path = Path(f"labels{suffix}")
    path.write_bytes(text.encode(encoding))
    return annotations.read(path, tier)[0].segments


def write(name, segments):
    path = Path(f"written{FORMATS[name].suffix}")
    files.write_text(path, FORMATS[name].write(Annotation(segments, "a.wav")))
    return path


letters = st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(" ,;|\"'=+-@#\\!019")
labels = st.text(letters, min_size=1, max_size=8).map(lambda text: files.composed(text).strip()).filter(bool)
segments = st.builds(
    lambda start, length, label, confidence: Segment(start / 10**6, (start + length) / 10**6, label, confidence),
    st.integers(0, 10**10),
    st.integers(0, 10**8),
    labels,
    st.none() | st.floats(0, 1),
)


@pytest.mark.parametrize("name", FORMATS)
@given(st.lists(segments, max_size=6).map(in_order))
def test_each_writer_round_trips(name, written):
    path = write(name, written)
    if not FORMATS[name].has_confidence:
        written = [replace(segment, confidence=None) for segment in written]
    if per_second := {"elan": 1000, "svl": 44_100}.get(name):
        ticks = [(round(each.start * per_second), round(each.end * per_second), each.label) for each in written]
        written = in_order([Segment(start / per_second, end / per_second, label) for start, end, label in ticks])
    assert annotations.read(path)[0].segments == written


@pytest.mark.parametrize("name", ["csv", "tsv", "label-studio", "raven"])
@settings(max_examples=15)
@given(st.dictionaries(labels, st.lists(segments, max_size=3).map(in_order), min_size=1, max_size=3))
def test_one_file_for_many_recordings_round_trips(name, by_stem):
    written = [Annotation(rows, f"{stem}/x.wav") for stem, rows in by_stem.items()]
    if name == "raven":  # It has no row for a recording in which nothing occurs.
        written = [each for each in written if each.segments] or [Annotation([])]
    path = Path(f"all{FORMATS[name].suffix}")
    files.write_text(path, annotations.write_many(FORMATS[name], written))
    assert annotations.read(path) == written


def test_outside_readers_take_what_we_write():
    rows = [(each.start, each.end, each.label) for each in OVERLAPPING]
    grid = textgrid.openTextgrid(write("textgrid", OVERLAPPING), includeEmptyIntervals=False)
    assert len(grid.tiers) == 2
    assert sorted(tuple(entry) for tier in grid.tiers for entry in tier.entries) == rows
    observations = jams.load(str(write("jams", OVERLAPPING)), validate=True).annotations[0].data
    assert [(each.time, each.time + each.duration, each.value) for each in observations] == rows
    for name in "lab", "audacity":
        spans, names = mir_eval.io.load_labeled_intervals(str(write(name, OVERLAPPING)))
        assert [(*span, label) for span, label in zip(spans.tolist(), names)] == rows


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\r\n0.5,61.25,Aniri\r\n61.25,90,Ring motif",
        "sep=;\nStart;End;Label\n0,5;61,25;Aniri\n;;\n\n61,25;90;Ring motif\n",
        'Labels, by me\n\n"Label","Onset (s)","Offset (s)",notes\n Ring motif ,61.25,90,\nAniri,"0.5",61.25,"a, b"\n',
        "Motif;StartSec;EndSec\nAniri;0.5;61.25\nRing motif;61.25;90\n",
        "begin\tduration\tclass\n0.5\t60.75\tAniri\n61.25\t28.75\tRing motif\n",
        "start_ms,end_ms,label\n500,61250,Aniri\n61250,90000,Ring motif\n",
        "시작,끝,장단\n0:00.5,1:01.25,Aniri\n00:01:01.250,0:01:30,Ring motif\n",
        ",start,end,label\n0,0.5,61.25,Aniri\n1,61.25,90,Ring motif\n",
        "TIME,VALUE,DURATION,LABEL\n0.5,1,60.75,Aniri\n61.25,2,28.75,Ring motif\n",
        "0.500000000,1,60.750000000,Aniri\n61.250000000,2,28.750000000,Ring motif\n",
        "My labels\n0.5,61.25,Aniri\n61.25,90,Ring motif\n",
        "0,5\t61,25\tAniri\n\\\t100,0\t2000,0\n61,25\t90\tRing motif\n",
        '"0.5"\t"61.25"\t"Aniri"\n"61.25"\t"90"\t"Ring motif"\n',
        "# exported\nStart (mm:ss),End Time - ss.msec,label,score\n0:00.5,61.25,Aniri,p. 12\n1:01.25,90,Ring motif,\n",
        "0.5 61.25 Aniri\n61.25   90 Ring motif\n",
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tAnnotation\n1\tWaveform 1\t1\t0.5\t61.25\tAniri\n"
        "1\tSpectrogram 1\t1\t0.5\t61.25\tAniri\n2\tWaveform 1\t1\t61.25\t90\tRing motif\n",
    ],
)
@pytest.mark.parametrize("suffix", [".CSV", ".txt"])
def test_tables_as_people_save_them(text, suffix):
    assert read(text, suffix) == CLEAN


@pytest.mark.parametrize(
    ("label", "encodings"),
    [(label, ["cp949"]) for label in ("진양조", "중모리", "春香歌")]
    + [(label, ["cp1252"]) for label in ("Götter", "Ärger", "Walküre", "Größe", "Füße")]
    + [("慢板", ["gbk"]), ("запев", ["cp1251"]), ("サビ", ["cp932"]), ("giriş", ["cp1254"])],
)
def test_encodings(label, encodings):
    long = "".join(f"{at}.25,{at}.5,verse\n" for at in range(300)) + f"400,401,{label}\n" * 20
    for encoding in ["utf-8", "utf-8-sig", "utf-16", *encodings]:
        assert read(long, encoding=encoding)[-1].label == label
        assert read(f"start,end,label\n0,1,{label}\n", encoding=encoding)[0].label == label
    assert read(unicodedata.normalize("NFD", f"0\t1\t{label}\n"), ".txt")[0].label == label


@pytest.mark.parametrize("text", ["", "\n\n", "start,end,label\n"])
def test_a_file_with_no_events_is_valid(text):
    assert read(text) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end,label\n0,1,a\n\nx,2,b\n", "line 4: 'x' is not a time"),
        ("start,end,label\n0,nan,a\n", "line 2: 'nan' is not a time"),
        ("start,end,label\n-1,1,a\n", "line 2: .*before the recording"),
        ("5,2,a\n", "line 1: .*`duration`"),
        ("0,1x,a\n1,2,b\n", "line 1: is neither"),
        ("a,b,c\n1,2,b\n", "line 1: is neither"),
        ("start,end,label\n0,5,1,5,a\n", "line 2: has 5 values"),
        ('start,end,label\n0,1,"a\n1,2,b\n', "line 2: .*quotation"),
        ('start,end,label\n0.5,"1,250",a\n', "line 2: .*decimal mark"),
        ("1.0,2.0,3,0.9\n", "could mean several things"),
        ("start,end,label\n0,4410000,a\n", "line 2: .*milliseconds or samples"),
        ('start_ms,end_ms,label\n0,"12,500",a\n', "line 2: .*two ways"),
        ("pos len label\n0 1 a\n", "line 1: is neither"),
        ("1,0.0,12.5,verse\n2,12.5,30.0,chorus\n", "could mean several things"),
        ("0.500000000,1,2.000000000,\n", "could mean several things"),
        ("Selection\tBegin Time (s)\tEnd Time (s)\tPower\n1\t0\t1\t-55.2\n", "no column of labels"),
        ("start,end\n0,1\n", "no column of labels"),
        ("start,end,label,annotator\n0,1,a,Kim\n0,1,b,Lee\n", "several tiers or annotators.*'Kim', 'Lee'"),
    ],
)
def test_a_bad_or_ambiguous_table_gets_its_cause(text, message):
    with pytest.raises(InputError, match=rf"labels\.csv.*{message}"):
        read(text)


def test_limits(monkeypatch):
    monkeypatch.setattr(annotations.reading, "MAX_SEGMENTS", 2)
    with pytest.raises(InputError, match="limit of 2 labels"):
        read("0,1,a\n" * 3)
    with Path("huge.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    assert "limit of 50 MB" in refused("convert", "huge.csv", "-")


def test_formulas_stay_text_and_nothing_else_changes():
    names = ["=1+1", "+A1", "-cmd", "@SUM(A1)", "-1", "-", "'quoted", "a=b"]
    written = [Segment(at, at + 1, name) for at, name in enumerate(names)]
    cells = [row["label"] for row in csv.DictReader(io.StringIO(write("csv", written).read_text()))]
    assert cells == [f"'{name}" for name in names[:4]] + names[4:]
    assert annotations.read(Path("written.csv"))[0].segments == written


@pytest.mark.parametrize("form", ["short_textgrid", "long_textgrid"])
def test_a_textgrid_needs_its_tier_stated_and_must_be_whole(form):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("Rhythm", [(each.start, each.end, each.label) for each in CLEAN], 0, 100))
    grid.addTier(textgrid.PointTier("beats", [(0.00001, "x")], 0, 100))
    grid.save("a.TextGrid", form, includeBlankSpaces=True)
    text = Path("a.TextGrid").read_text()
    assert "'Rhythm', 'beats'" in refused("convert", "a.TextGrid", "-")
    assert read(text, ".TextGrid", "utf-16", tier="rhythm") == CLEAN
    assert read(text, ".TextGrid", tier="all") == [Segment(0.00001, 0.00001, "x"), *CLEAN]
    with pytest.raises(InputError, match="cut off"):
        read(text[: text.index("61.25")], ".TextGrid", tier="Rhythm")


def test_jams_annotators_need_a_choice():
    jam = jams.JAMS(file_metadata={"duration": 5})
    for name in "Kim", "Lee":
        jam.annotations.append(jams.Annotation("segment_open", annotation_metadata={"annotator": {"name": name}}))
        jam.annotations[-1].append(time=1, duration=2, value=name)
    jam.save("a.jams")
    assert "segment_open/Kim" in refused("convert", "a.jams", "-")
    assert ok("convert", "a.jams", "-", "--tier", "segment_open/Lee").out == "start,end,label\n1.0,3.0,Lee\n"


def test_a_label_studio_export_becomes_a_folder():
    def result(label):
        return [{"type": "labels", "value": {"start": 0, "end": 1, "labels": [label]}}]

    done, cancelled = {"completed_by": 1, "result": result("a")}, {"was_cancelled": True, "result": result("no")}
    tasks = [
        {"data": {"audio": "/data/upload/1/0a1b2c3d-%EB%B6%81.wav"}, "annotations": [done, cancelled]},
        {"data": {"audio": "/data/local-files/?d=set/20240101-b.wav"}, "annotations": [done]},
        {"data": {"audio": "/data/upload/1/0a1b2c3d-c.wav"}, "annotations": [], "drafts": [done]},
    ]
    Path("export.json").write_text(json.dumps(tasks))
    assert "holds 2 recordings" in refused("convert", "export.json", "out.lab")
    assert (
        ok("convert", "export.json", "-").out
        == "file,start,end,label\n북.wav,0.0,1.0,a\nset/20240101-b.wav,0.0,1.0,a\n"
    )
    ok("convert", "export.json", "out", "--format", "lab")
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == dict.fromkeys(
        ["북.lab", "20240101-b.lab"], "0.0\t1.0\ta\n"
    )


def test_label_studio_annotators_and_controls_are_tiers():
    def done(annotator, *controls):
        value = {"start": 0, "end": 1}
        results = [{"from_name": name, "type": "labels", "value": value | {"labels": [name]}} for name in controls]
        return {"completed_by": annotator, "result": results}

    tasks = [
        {"data": {"audio": "a.wav"}, "annotations": [done(1, "rhythm", "mode"), done(2, "rhythm")]},
        {"data": {"audio": "b.wav"}, "annotations": [done(2, "rhythm")]},
    ]
    Path("export.json").write_text(json.dumps(tasks))
    assert "'1/mode', '1/rhythm', '2/mode', '2/rhythm'" in refused("convert", "export.json", "out")
    result = ok("convert", "export.json", "-", "--tier", "1/mode")
    assert (result.out, "b.wav" in result.err) == ("start,end,label\n0.0,1.0,mode\n", True)


def test_another_annotator_is_not_taken_for_the_one_asked_for():
    with pytest.raises(InputError, match="has no tier 'kim'"):
        read("start,end,label,annotator\n0,9,a,lee\n", tier="kim")


def test_convert_groups_nothing_and_replaces_nothing():
    Path("a.txt").write_text("0\t1\t휘모리\n", encoding="utf-8")
    ok("convert", "a.txt", "a.TextGrid")
    assert "휘모리" in ok("convert", "a.TextGrid", "-").out
    assert "never replaced" in refused("convert", "a.TextGrid", "a.txt")
    assert "Did you mean audacity" in refused("convert", "a.txt", "-", "--format", "audacty")
