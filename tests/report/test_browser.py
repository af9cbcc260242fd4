"""The page in a real Chromium, opened from file://."""

import shutil

import pytest
from report import made_up
from report.made_up import begin, trial

from hillstep import report
from hillstep.report import pulse

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*FLAGS.split(), "--disable-sync"])


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1100, "height": 700})
    page.requests, page.errors = [], []
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", lambda error: page.errors.append(error))
    page.on("console", lambda message: "ERR_FILE_NOT_FOUND" in message.text or page.errors.append(message.text))
    yield page
    assert not page.errors
    page.close()


def colour(page, selector, name):
    """Its brightness, from 0 to 255."""
    return page.eval_on_selector(selector, f"e => +getComputedStyle(e).{name}.match(/\\d+/g)[1]")


def test_the_page_stands_alone_on_any_screen_and_on_paper(page, tmp_path):
    run = made_up.climb(begin(tmp_path), 120, commits=5)
    made_up.explain(run, run.state.best.number, "A" * 150)
    mailed = shutil.copy(report.write(run)["html"], tmp_path / "mailed.html")
    page.goto(mailed.as_uri())
    assert page.locator("figure svg").count() == 7
    assert not page.locator("#trial-2").is_visible()
    page.click("#from-1 > summary")
    page.click("#trial-2 > summary")
    assert page.locator("#trial-2 ins").inner_text() == "+answer = 2\n"
    for width in (1100, 360):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    for scheme, media, dark in (("light", "screen", False), ("dark", "screen", True), ("dark", "print", False)):
        page.emulate_media(color_scheme=scheme, media=media)
        paper, ink = colour(page, "body", "backgroundColor"), colour(page, "svg text", "fill")
        assert abs(paper - ink) > 180 and (paper < ink) == dark
    best = f"#trial-{run.state.best.number} blockquote"
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(best).is_visible() and not page.locator("nav").is_visible()
    assert [url for url in page.requests if not url.startswith("data:")] == [mailed.as_uri()]


def test_a_live_page_follows_the_run_and_keeps_the_readers_place(page, tmp_path, monkeypatch):
    monkeypatch.setattr(pulse, "BEAT", 0.05)
    monkeypatch.setattr(pulse, "STALE", 600)
    run = made_up.climb(begin(tmp_path), 12)
    pulse.beat(run.folder)
    page.goto(report.write(run, quick=True)["html"].as_uri())
    page.wait_for_selector("#live:visible")
    page.click("#trial-3 > summary")
    page.evaluate("scrollTo(0, document.getElementById('trial-3').offsetTop - 400)")
    where = "document.getElementById('trial-3').getBoundingClientRect().top"
    before = page.evaluate(where)

    trial(run, "better", 0.1)
    made_up.explain(run, 13, elements=[])  # so that much is added above the reader
    report.write(run, quick=True)
    page.wait_for_selector("#trial-13")
    page.wait_for_selector("#live:visible")
    assert page.evaluate(where) == pytest.approx(before, abs=2)
    assert page.locator("#trial-3 blockquote").is_visible()

    pulse.end(run.folder)
    page.wait_for_selector("#live", state="hidden")
    report.write(run)
    page.wait_for_selector("#live", state="detached")
    page.wait_for_load_state()
    assert page.evaluate(where) == pytest.approx(before, abs=2)
    assert sum(url.endswith("report.html") for url in page.requests) == 3


def test_a_copy_beside_the_live_page_does_not_reload_for_ever(page, tmp_path):
    run = begin(tmp_path)
    pulse.beat(run.folder)
    copy = shutil.copy(report.write(run, quick=True)["html"], run.folder / "monday.html")
    report.write(run, quick=True)
    page.goto(copy.as_uri(), wait_until="commit")
    page.wait_for_function("() => performance.getEntriesByType('navigation')[0].type == 'reload'")
    page.wait_for_load_state("networkidle")
    assert page.requests.count(copy.as_uri()) == 2


@pytest.mark.parametrize("fate", ["mailed", "killed"])
def test_a_live_page_gives_up_without_its_run(page, tmp_path, fate):
    run = begin(tmp_path)
    pulse.beat(run.folder)
    path = report.write(run, quick=True)["html"]
    if fate == "mailed":
        path = shutil.copy(path, tmp_path / "mailed.html")
    else:
        (run.folder / pulse.FOLDER / "pulse.css").write_text(":root { --pulse: 1000; }")
    page.add_init_script("window.timers = 0; window.setTimeout = () => timers++")
    page.goto(path.as_uri())
    page.evaluate("follow()")  # one whole look, awaited
    assert page.evaluate("timers") == 0 and not page.locator("#live").is_visible()
    assert page.requests.count(path.as_uri()) == 1
