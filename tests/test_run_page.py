"""A run's report.html, in headless Chromium."""

import pytest
from conftest import metrics
from test_report import browser, rows, visit  # noqa: F401


@pytest.mark.parametrize(("fixture", "score"), [("our_event_run", "f1"), ("our_section_run", "iou")])
def test_a_runs_page_shows_its_scores_and_sorts(fixture, score, request, visit):  # noqa: F811
    run = request.getfixturevalue(fixture)
    page, scores = visit(run / "report.html"), metrics(run)
    assert rows(page, "#scores")[1][:3] == [score, f"{scores[f'val/{score}']:.3f}", f"{scores[f'test/{score}']:.3f}"]
    for _ in range(2):
        page.locator("#classes th").nth(1).click()
    shown = [float(row[1]) for row in rows(page, "#classes")[1:]]
    assert shown == sorted((round(scores[key], 3) for key in scores if key.startswith(f"test/{score}/")), reverse=True)
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * (
        2 + (score == "iou")
    )
    assert page.locator("polyline").count() == (4 if score == "f1" else 0)
    page.get_by_text("Every recording").click()
    assert len(rows(page, "#recordings")) == 1 + 6
