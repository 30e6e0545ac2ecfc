"""The report, in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import fifg_stream
from tests.support.build import random_baskets

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def opened(browser):
    """Opens a file with no network. It must ask for nothing else, and raise no error or dialogue."""
    page, events = browser.new_context(offline=True).new_page(), []
    for event in ("request", "pageerror", "console", "dialog"):
        page.on(event, lambda what: events.append(what))

    def visit(path):
        page.goto(Path(path).resolve().as_uri())
        return page

    yield visit
    assert [getattr(event, "url", str(event)) for event in events] == [page.url]
    page.context.close()


def test_the_demos_report_has_every_part_and_sorts_and_searches(fifg, opened):
    said = fifg.ok("demo")
    assert ("link weakened" in said.out, "Wrote fifg-demo.html" in said.err) == (True, True)
    page = opened("fifg-demo.html")
    assert (page.locator(".link").count(), page.locator("figure polyline").count()) == (7, 12)
    assert "hot chocolate, marshmallows" in page.locator("section:has-text('What changed') tbody").inner_text()
    assert page.locator("#s5 polyline").get_attribute("points").count(",") == 190
    rules = page.locator("#s3")
    for order in ("descending", "ascending"):
        rules.get_by_role("button", name="count").click()
        shown = [int(text.replace(",", "")) for text in rules.locator("tbody td:nth-child(3)").all_inner_texts()]
        assert (len(shown), shown) == (200, sorted(shown, reverse=order == "descending"))
    rules.get_by_role("searchbox").fill("TONIC gin")
    rows = rules.locator("tbody tr:visible").all_inner_texts()
    assert 2 <= len(rows) < 50
    assert all("gin" in row and "tonic" in row for row in rows)


def test_users_text_stays_text(fifg, fimi, opened):
    nasty = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "</title></svg><b>&amp;", "a\u202eb"]
    with fifg_stream.open("fifg.db", write=True) as sales:
        sales.add(
            {
                "items": nasty if n % 3 == 0 and n > 270 else ["tea"],
                "time": f"2026-03-{1 + n // 20:02}",
                "segment": "<i>../a",
            }
            for n in range(400)
        )
    fifg.ok("report", "--by-segment", "--catalogue", fimi(["<script>alert(1)</script>,<u>name</u>"], "names.csv"))
    page = opened("fifg-report-1-i-a.html")
    assert (page.locator("script").count(), page.locator("img, b, i, u").count()) == (1, 0)
    for part in ("#s0", "#s1", "#s2", "#s3", "#s4"):
        assert nasty[2] in page.locator(part).text_content()
        assert "<u>name</u>" in page.locator(part).text_content()
    assert r"a\u202eb" in page.locator("#s0").text_content()
    assert "\u202e" not in page.content()
    assert "<i>../a" in page.locator("header").inner_text()


@pytest.mark.parametrize("lines", [[], ["tea jam"]])
def test_a_store_with_little_in_it_and_no_times(fifg, fimi, opened, lines):
    fifg.ok("run", fimi(lines), "--store", "fifg.db")
    fifg.ok("report")
    assert "needs baskets that have times" in opened("fifg-report.html").locator("#s1").inner_text()


def test_it_does_not_write_over_what_is_not_a_report(fifg, fimi):
    fifg.ok("run", fimi(["tea jam"]), "--store", "fifg.db")
    assert fifg("report", "--output", "fifg.db").failed(2, "is not a report")
    assert fifg("report", "--output", fimi(["<p>Mine"], "index.html")).failed(2, "is not a report")
    assert fifg("report", "--by-segment", "--output", ".").code == 0
    assert fifg("granules", "--plot", "--output", "sizes.png").failed(2, "would be HTML")
    assert fifg("report", "--output", "no/folder.html").failed(2, "cannot write")
    assert fifg.json("status")["baskets"] == 1


def test_it_writes_over_a_report_of_this_version_or_an_earlier_one(fifg, fimi):
    fifg.ok("run", fimi(["tea jam"]), "--store", "fifg.db")
    Path("fifg-report.html").write_text('<!doctype html>\n<html lang="en" data-made-by="fifg">\n<p>Earlier')
    fifg.ok("report")
    fifg.ok("report")
    assert "Earlier" not in Path("fifg-report.html").read_text()


def test_granules_are_plotted_with_the_curves_of_the_rule_that_cut_them(fifg, fimi, opened):
    fifg.ok("run", fimi(map(" ".join, random_baskets(3000, 1))), "--granule-size", 100, "--store", "fifg.db")
    assert "cut by another rule" in fifg.ok("granules", "--plot").err
    assert fifg.ok("granules", "--plot", "--granule-size", 100).err == "Wrote fifg-granules.html\n"
    page, granules = opened("fifg-granules.html"), fifg.json("granules")["granules"]
    assert page.locator("figure").first.locator(".name").all_text_contents() == ["cov", "sp", "Col"]
    points = [line.get_attribute("points").count(",") for line in page.locator("polyline").all()]
    assert (len(points), points[0], points[-1]) == (6 * 3 + 1, granules[0]["baskets"], len(granules))
