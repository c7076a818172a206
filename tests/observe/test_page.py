"""The live page in a real Chromium."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from logitd.observe.history import History
from logitd.observe.snapshot import Activity, Snapshot
from tests.observe.snapshots import BUSY, NEWBORN, scores, serving, snapshot
from tests.support.cli import Service
from tests.support.programs import require

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Any script error, bad SVG number or blocked request fails the test."""
    errors = []
    page = browser.new_page(viewport={"width": 1280, "height": 900}, has_touch=True)
    page.on("pageerror", errors.append)
    page.on("console", lambda message: "net::ERR_" in message.text or errors.append(message.text))
    yield page
    page.close()
    assert errors == []


def serving_with_history(current):
    history = History()
    for step in range(1, 50):
        history.record(snapshot(examples=step * 1000, objective=1 / step, best_objective=1 / step))
    history.mark("restart", 2000)
    history.mark("halt", 48_000)
    return serving(current, history)


def test_the_demo_is_drawn_live_from_its_own_port_and_says_that_it_is_synthetic(page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with Service("demo") as demo:
        demo.wait_for_examples(10_000)
        page.goto(demo.url)
        expect(page.get_by_role("status")).to_contain_text("below that of always predicting the base rate")
        expect(page.locator("#source")).to_contain_text("synthetic")
        for chart, lines in {"objective": 2, "loss": 3, "calibration": 1, "rate": 1}.items():
            expect(page.locator(f"#{chart}-chart .line")).to_have_count(lines)
        expect(page.locator("#examples")).not_to_have_text(page.inner_text("#examples"))
    assert all(url.startswith(demo.url) for url in requests)
    expect(page.get_by_role("status")).to_contain_text("does not answer")


def test_it_follows_a_worker_from_loading_to_a_halt_whose_advice_stays_text(page):
    advice = "<img src=x onerror=alert(1)> is gone"
    stages = [
        (Snapshot(Activity("kafka", 0.0), None), "Loading"),
        (Snapshot(BUSY, NEWBORN), "first example"),
        (snapshot(examples=1, recent=scores(1), frozen=scores(1)), "both labels"),
        (snapshot({"halt_reason": "gap", "halt_advice": advice}), advice),
    ]
    shown = [stages[0][0]]
    with serving(lambda: shown[-1]) as server:
        page.goto(server.url)
        for stage, status in stages:
            shown.append(stage)
            expect(page.get_by_role("status")).to_contain_text(status)
        expect(page.locator("#rate-note")).to_have_text("12 records, 2 s behind")


def test_pointing_at_a_chart_reads_out_that_point_on_either_axis(page):
    with serving_with_history(lambda: snapshot(examples=49_000, objective=0.125)) as server:
        page.goto(server.url)
        legend, chart = page.locator("#objective-chart .legend"), page.locator("#objective-chart svg")
        expect(legend).to_contain_text("objective0.1250")
        chart.hover()
        expect(legend).to_contain_text(re.compile(r"at [67],000 examples, \d+ \w+ \d{4}, \d\d:\d\d:\d\d"))
        page.get_by_text("Linear").click()
        chart.hover()
        expect(legend).to_contain_text(re.compile("at 2[234],000 examples"))


def test_values_can_be_read_by_keyboard_and_by_touch_and_restarts_and_halts_are_marked(page):
    with serving_with_history(lambda: snapshot(examples=49_000)) as server:
        page.goto(server.url)
        legend, chart = page.locator("#objective-chart .legend"), page.locator("#objective-chart svg")
        expect(chart.locator(".mark")).to_have_count(2)
        chart.focus()
        expect(legend).to_contain_text("at 49,000 examples")
        for key, text in [
            ("ArrowLeft", "at 48,000 examples.*halt"),
            ("Home", "at 1,000 "),
            ("ArrowRight", "at 2,000 .*restart"),
        ]:
            page.keyboard.press(key)
            expect(legend).to_contain_text(re.compile(text))
        page.locator("#calibration-chart svg").tap()
        with page.expect_response("**/data.json"):
            pass  # the tap outlasts a redrawing
        expect(page.locator("#calibration-chart .legend")).to_contain_text(
            re.compile(r"rate0\.\d+predicted0\.\d+")
        )


def test_it_shows_an_idle_worker_whose_broker_is_gone_and_numbers_of_any_size(page):
    away = {
        "ready": False,
        "topic": "clicks",
        "source_trouble": "broker:9092 cannot be reached",
        "skipped": 7,
    }
    huge = scores()._replace(logits=1e90 * scores(seed=1).logits)
    with serving_with_history(lambda: snapshot(away, frozen=huge, objective=0.00006)) as server:
        page.goto(server.url)
        expect(page.get_by_role("status")).to_have_text(
            "Waiting for the topic clicks: broker:9092 cannot be reached."
        )
        expect(page.locator("#source")).to_have_text("Kafka topic clicks")
        expect(page.locator("#rate-chart .legend")).to_have_text("0")
        expect(page.locator("#rate-note")).to_have_text("lag unknown")
        expect(page.locator("#lag-chart .legend")).to_have_text("unknown")
        expect(page.locator("#passed")).to_contain_text("3 rejected (malformed 3), 7 skipped")
        expect(page.locator("#objective-chart .legend")).to_contain_text("objective6e-5")
        expect(page.locator("#loss")).to_have_text(re.compile(r"^\d\.?\d*e\d+$"))


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_it_suits_light_and_dark_and_fits_a_phone(page, scheme, is_dark):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 360, "height": 700})
    with serving_with_history(snapshot) as server:
        page.goto(server.url)
        expect(page.locator("#lag-chart .line")).to_have_count(1)
        red = int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
        assert (red < 128) == is_dark
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
