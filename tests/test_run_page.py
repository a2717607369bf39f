"""A run's report.html, in headless Chromium."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import metrics
from test_report import browser, rows, visit  # noqa: F401

import rhythmseg
from rhythmseg import runs
from rhythmseg.corpus import Corpus
from rhythmseg.report.error_figure import Errors, worst_stretch
from rhythmseg.report.run import report_run
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment
from rhythmseg.training.callbacks import KeepBest


def intervals(*spans):
    return Intervals.of([Segment(*span) for span in spans], ["a", "b"])


@pytest.mark.parametrize(("fixture", "score"), [("our_event_run", "f1"), ("our_section_run", "iou")])
def test_a_runs_page_shows_and_explains_its_scores_and_sorts(fixture, score, request, visit):  # noqa: F811
    run = request.getfixturevalue(fixture)
    page, scores = visit(run / "report.html"), metrics(run)
    facts = json.loads((run / "run.json").read_text())
    assert page.inner_text("#headline .score").split()[:2] == [f"{scores[f'test/{score}']:.3f}", score]
    assert page.inner_text("#scope") == " ".join(facts["scope"])
    assert f"step {facts['steps']}, because it had used all the steps" in page.inner_text("#training")
    assert f"from step {facts['kept_step']} was kept" in page.inner_text("#training")
    assert rows(page, "#scores")[1][:3] == [score, f"{scores[f'val/{score}']:.3f}", f"{scores[f'test/{score}']:.3f}"]
    assert all(row[-1].endswith(".") for row in rows(page, "#scores")[1:])

    for _ in range(2):
        page.locator("#classes th").nth(1).click()
    shown = [float(row[1]) for row in rows(page, "#classes")[1:]]
    assert shown == sorted((round(scores[key], 3) for key in scores if key.startswith(f"test/{score}/")), reverse=True)
    pictures, curves = (3, 4) if score == "f1" else (4, 0)
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * pictures
    assert page.locator("polyline").count() == curves
    assert page.locator(".tick").all_text_contents() == ["0", "0", "0.5", "0.5", "1", "1"] * curves
    page.get_by_text("Every recording").click()
    assert len(rows(page, "#recordings")) == 1 + 6


@pytest.mark.parametrize("has_validation", [True, False])
def test_a_run_with_no_test_scores_has_no_headline(has_validation, our_event_run, visit):  # noqa: F811
    run = runs.Run(shutil.copytree(our_event_run, Path("run")))
    run.record(warnings=["few <labels>"], scope=["This run has no test score."])
    scores = {name: value for name, value in run.metrics.items() if name.startswith("val/") and has_validation}
    report_run(run, rhythmseg.load("run"), Corpus(Path("corpus")), None, scores)
    page = visit("run/report.html")
    assert page.locator("#headline").count() == 0
    assert "no test score" in page.inner_text("#untested")
    assert "few <labels>" in page.inner_text("#warnings")
    assert page.locator("#validation").count() == has_validation


def test_of_equal_scores_the_later_step_is_kept_and_patience_counts_from_the_first():
    best = KeepBest(patience=2, interval=10, path=Path("unused"))
    trainer = SimpleNamespace(is_global_zero=False, should_stop=False)
    weight = SimpleNamespace(to=lambda *_, **__: 0)
    model = SimpleNamespace(task=SimpleNamespace(monitored=["f1"]), state_dict=lambda: {"weight": weight})
    for trainer.global_step, score in (10, 0.9), (20, 0.9), (30, 0.5):
        trainer.sanity_checking = False
        best.on_validation_end(
            trainer, SimpleNamespace(scored_model=SimpleNamespace(model=model), scores={"f1": score})
        )
    assert (best.step, best.kept_step, trainer.should_stop) == (10, 20, True)


def test_the_picture_of_events_goes_to_where_most_errors_are():
    true = intervals((5, 6, "a"), (20, 21, "a"), (500, 501, "a"), (510, 511, "b"))
    errors = Errors.of_events(true, intervals((5, 6, "a"), (510, 511, "a"), (530, 531, "b")))
    assert errors.missed.start.tolist() == [20, 500, 510]
    assert errors.false_alarms.start.tolist() == [510, 530]
    start, end = worst_stretch(errors.all, 60, 3600, by_time=False)
    assert start < 500 < 531 < end == start + 60


def test_the_picture_of_sections_goes_to_the_most_wrong_time_and_stays_in_the_recording():
    predicted = intervals((0, 1, "b"), (1, 2, "a"), (2, 3, "b"), (3, 980, "a"), (980, 1000, "b"))
    errors = Errors.of_sections(intervals((0, 1000, "a")), predicted)
    assert worst_stretch(errors.all, 100, 1000, by_time=True) == (900, 1000)
    assert worst_stretch(errors.all, 1200, 1000, by_time=True) == (0, 1000)
