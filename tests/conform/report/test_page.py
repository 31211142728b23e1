"""The HTML report, in a real browser."""

import json
import re

import pytest


def texts(browser, selector):
    """The text of each match that is in sight."""
    found = f"[...document.querySelectorAll({json.dumps(selector)})]"
    return browser.ask(f"{found}.filter(e => e.checkVisibility()).map(e => e.textContent.trim())")


def click(browser, selector):
    """Click what changes the address, and wait for the page to follow it."""
    browser.ask(
        "new Promise(done => { addEventListener('hashchange', () => done());"
        f"document.querySelector({json.dumps(selector)}).click() }})"
    )


def choose(browser, name, value):
    browser.ask(
        f"{{ const field = document.querySelector('section:not([hidden]) [name={name}]');"
        f"field.value = {json.dumps(value)};"
        "field.dispatchEvent(new Event('input', {bubbles: true})) }"
    )
    return texts(browser, ".name")


@pytest.fixture
def page(desk):
    desk.view("html", *desk.mixed())
    return desk.folder / "view.html"


def test_the_page_scores_each_backend_by_area_and_by_clause(page, browser):
    browser.open(page)
    assert texts(browser, ".score") == ["1 / 6", "7 / 7"]
    assert texts(browser, ".name, .meter") == ["flow", "1/3", "3/3", "tools", "0/3", "4/4"]
    click(browser, "nav [data-view=clauses]")
    assert choose(browser, "show", "broken") == ["startup.major-version"]
    assert texts(browser, "#clauses .badge") == ["broken", "held"]
    click(browser, "#clauses a:not([hidden])")
    assert texts(browser, ".name") == ["flow/wrong", "flow/wrong-too"]


def test_filters_narrow_the_cases_and_survive_a_reload(page, browser):
    browser.open(page, "#view=cases")
    everything = texts(browser, ".name")
    assert len(everything) == 7
    assert choose(browser, "show", "passing") == ["flow/fine"]
    assert choose(browser, "show", "unsupported") == ["tools/declined"]
    assert choose(browser, "show", "differ") == everything[1:]
    assert choose(browser, "show", "failing-1") == []
    assert texts(browser, ".empty") == ["No case matches."]
    assert len(choose(browser, "show", "failing")) == 5
    assert choose(browser, "area", "tools") == ["tools/crashes", "tools/excused", "tools/hangs"]
    assert choose(browser, "show", "new") == ["tools/crashes", "tools/hangs"]
    assert choose(browser, "q", "TIMEOUT has") == ["tools/hangs"]

    browser.open(page, browser.ask("location.hash"))
    assert texts(browser, ".name, output") == ["1 of 7", "tools/hangs"]
    click(browser, "#cases [type=reset]")
    assert texts(browser, ".name") == everything
    assert choose(browser, "basis", "de-facto") == ["flow/fine"]


def test_the_most_common_cause_leads_to_its_cases_and_their_diffs(page, browser):
    browser.open(page, "#view=causes")
    click(browser, "a.cause")
    assert texts(browser, ".name") == ["flow/wrong", "flow/wrong-too"]
    cells = ["same", "same", '{"steps":2}', '{"steps":13}', "", "surplus"]
    assert texts(browser, ".diff td") == cells * 2
    assert texts(browser, "mark") == ["2", "13"] * 2
    assert texts(browser, "pre") == ["oh dear", "ingot-conform --case it"]


def test_a_backends_script_stays_text(desk, browser):
    desk.view("html", desk.poisoned(), desk.mixed()[1])
    browser.open(desk.folder / "view.html", "#view=causes")
    click(browser, "a.cause")
    assert browser.ask("[window.owned, document.scripts.length, document.images.length]") == [
        None,
        1,
        0,
    ]
    script = "</script><script>window.owned=1</script><img src=x onerror="
    for place in (".card h2 span", ".stale li", ".name", ".what", ".rules", ".said", ".actual"):
        assert texts(browser, place)[0].startswith(script), place
    assert texts(browser, ".said")[0].endswith(r"\n# \x1b[31m\x00\u202e\uffff")


def test_the_page_follows_the_colour_scheme_and_fits_a_phone(page, browser):
    def brightness(part):
        colour = browser.ask(f"getComputedStyle(document.body).{part}")
        return sum(map(int, re.findall(r"\d+", colour))) / 765

    browser.open(page, scheme="light")
    assert brightness("color") < 0.2 < 0.9 < brightness("backgroundColor")
    browser.open(page, "#view=cases&q=wrong", scheme="dark")
    assert brightness("backgroundColor") < 0.1 < 0.8 < brightness("color")
    phone = {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": False}
    browser.call("Emulation.setDeviceMetricsOverride", **phone)
    width = browser.ask("document.documentElement.scrollWidth")
    browser.call("Emulation.clearDeviceMetricsOverride")
    assert width <= 360


def test_the_page_needs_no_other_file(page):
    text = page.read_text(encoding="utf-8")
    assert all(target.startswith("#") for target in re.findall(r'href="(.*?)"', text))
    assert not re.search(r"src=|url\(|@import|<link", text)
