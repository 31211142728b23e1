"""The HTML report, in a real browser."""

import json
import re

import pytest

pytestmark = pytest.mark.slow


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


def press(browser, key, shift=False, leaves=False):
    if leaves:
        browser.ask("void (left = new Promise(done => addEventListener('hashchange', done)))")
    code = {"Tab": 9, "Enter": 13}[key]
    stroke = {"key": key, "windowsVirtualKeyCode": code, "modifiers": 8 if shift else 0}
    text = "\r" if key == "Enter" else ""
    browser.call("Input.dispatchKeyEvent", type="keyDown", text=text, **stroke)
    browser.call("Input.dispatchKeyEvent", type="keyUp", **stroke)
    if leaves:
        browser.ask("left.then(() => {})")


def back(browser):
    browser.ask(
        "new Promise(done => { addEventListener('hashchange', () => done()); history.back() })"
    )


def focused(browser):
    """The text of what has the focus, which must be in the window with nothing on top of it."""
    return browser.ask(
        "{ const e = document.activeElement, box = e.getClientRects()[0];"
        "const top = document.elementFromPoint(box.x + box.width / 2, box.y + 4);"
        "e !== document.body && e.contains(top) && e.textContent.trim() }"
    )


def boxes(browser, selector):
    found = f"[...document.querySelectorAll({json.dumps(selector)})]"
    return browser.ask(
        f"{found}.filter(e => e.checkVisibility()).map(e => e.getBoundingClientRect().toJSON())"
    )


@pytest.fixture
def window(browser):
    def resize(width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        browser.call("Emulation.setDeviceMetricsOverride", **size)

    yield resize
    browser.call("Emulation.clearDeviceMetricsOverride")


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
    browser.open(page, "#view=areas")
    assert texts(browser, ".score") == ["1 / 6", "7 / 7"]
    assert texts(browser, ".name, .meter") == ["flow", "1/3", "3/3", "tools", "0/3", "4/4"]
    click(browser, "nav [data-view=clauses]")
    assert choose(browser, "show", "broken") == ["startup.major-version"]
    assert texts(browser, "#clauses .line .badge") == ["broken", "held"]
    click(browser, "#clauses .line:not([hidden]) a.name")
    assert texts(browser, ".name") == ["flow/wrong", "flow/wrong-too"]


def test_filters_narrow_the_cases_and_survive_a_reload(page, browser):
    browser.open(page, "#view=cases")
    everything = texts(browser, ".name")
    assert len(everything) == 7
    assert choose(browser, "show", "passing") == ["flow/fine"]
    assert choose(browser, "show", "unsupported") == ["tools/declined"]
    differing = [name for name in everything if name not in ("flow/fine", "tools/declined")]
    assert choose(browser, "show", "differ") == differing
    assert choose(browser, "show", "partly-run") == ["tools/declined"]
    assert len(choose(browser, "show", "failing")) == 5
    assert choose(browser, "backend", "good") == []
    assert texts(browser, ".empty") == ["No case matches."]
    choose(browser, "backend", "")
    assert choose(browser, "area", "tools") == ["tools/crashes", "tools/hangs", "tools/excused"]
    assert choose(browser, "show", "new") == ["tools/crashes", "tools/hangs"]
    assert choose(browser, "q", "TIMEOUT has") == ["tools/hangs"]

    browser.open(page, browser.ask("location.hash"))
    assert texts(browser, ".name, output") == ["1 of 7", "tools/hangs"]
    browser.ask("document.querySelector('#cases [type=reset]').click()")
    assert texts(browser, ".name") == everything
    assert choose(browser, "basis", "de-facto") == ["flow/fine"]


def test_the_most_common_cause_leads_to_its_cases_and_their_diffs(page, browser):
    browser.open(page, "#view=causes")
    click(browser, "a.cause")
    assert texts(browser, ".name") == ["flow/wrong", "flow/wrong-too"]
    cells = ["same", '{"steps":2}', "", "same", '{"steps":13}', "surplus"]
    assert texts(browser, ".side p") == cells * 2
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
    for place in (
        ".card h2 span",
        ".title",
        ".stale li",
        ".name",
        ".what",
        ".rules",
        ".said",
        ".actual",
        ".excerpt figcaption",
        ".excerpt pre",
    ):
        assert texts(browser, place)[0].startswith(script), place
    assert texts(browser, ".said")[0].endswith(r"\n# \x1b[31m\x00\u202e\uffff")


def test_the_page_follows_the_colour_scheme(page, browser):
    def brightness(part):
        colour = browser.ask(f"getComputedStyle(document.body).{part}")
        return sum(map(int, re.findall(r"\d+", colour))) / 765

    browser.open(page, scheme="light")
    assert brightness("color") < 0.2 < 0.9 < brightness("backgroundColor")
    browser.open(page, "#view=cases&q=wrong", scheme="dark")
    assert brightness("backgroundColor") < 0.1 < 0.8 < brightness("color")


def failing(desk, name, cause, **fields):
    diff = ['- {"event":"emitted","node":"n1"}', '+ {"event":"emitted","node":"n2"}']
    details = [{"cause": cause, "message": f"event 4: {cause}, in `{name}`", "diff": diff}]
    return desk.result(name, "fail", details=details, **fields)


def test_on_a_phone_the_first_screen_has_the_new_failure_and_a_stacked_diff(desk, browser, window):
    known = [failing(desk, f"a/{n}", "an old cause", known="later") for n in range(3)]
    new = [failing(desk, "z/same", "an old cause"), failing(desk, "z/too", "an old cause")]
    desk.view("html", desk.save("r.json", *known, *new, failing(desk, "z/other", "another")))
    window(390, 700)
    browser.open(desk.folder / "view.html")
    assert texts(browser, "h1 .badge, .title") == [
        "3 new failures",
        "3 known to fail",
        "An old cause",
    ]
    assert texts(browser, ".brief span") == ["Specs kept: no", "Bytes are Ingot's: no"]
    expected, actual = boxes(browser, ".fix .side")
    assert expected["bottom"] <= actual["top"] < 700 and actual["width"] > 300
    assert browser.ask("document.documentElement.scrollWidth") <= 390
    assert texts(browser, "h2.cause :last-child, .cause b") == [
        *("mine: 3 new failures, from 2 causes", "2", "1"),
        *("mine: 3 known failures, from 1 cause", "3"),
    ]
    click(browser, ".fix .more a")
    assert texts(browser, ".name") == ["z/same", "z/too"]


@pytest.fixture
def five(desk):
    """The first two fail `a/x` and `a/y`, each for the other's cause. The rest pass."""
    pinned = {"basis": "spec", "clauses": ["startup.major-version"]}
    files = []
    for number, causes in enumerate([("`steps` is wrong", "other"), ("other", "`steps` is wrong")]):
        cases = map(failing, [desk] * 2, ("a/x", "a/y"), causes)
        own = failing(desk, "b/z", "own", **pinned) if number else desk.result("b/z", **pinned)
        files.append(desk.save(f"{number}.json", *cases, own, backend=f"Runtime number {number}"))
    passes = desk.result("a/x"), desk.result("a/y"), desk.result("b/z", **pinned)
    files += [desk.save(f"{n}.json", *passes, backend=f"Runtime number {n}") for n in (2, 3, 4)]
    desk.view("html", *files)
    return desk.folder / "view.html"


def test_a_matrix_is_filtered_by_backend_and_by_pair_and_stays_readable(five, browser, window):
    browser.open(five)
    click(browser, "a.cause")
    assert texts(browser, ".name, .result h3") == ["a/x", "fail Runtime number 0"]
    choose(browser, "cause", ""), choose(browser, "show", "")
    assert choose(browser, "versus", "Runtime number 1") == ["b/z"]
    assert choose(browser, "versus", "Runtime number 2") == ["a/x", "a/y"]
    click(browser, "nav [data-view=clauses]")
    assert choose(browser, "show", "broken") == []  # The chosen backends have come along.
    assert choose(browser, "backend", "Runtime number 1") == ["startup.major-version"]
    for width in (390, 768, 1280):
        window(width, 800)
        for view in ("areas", "cases", "clauses&show=broken"):
            browser.open(five, f"#view={view}")
            assert browser.ask("document.documentElement.scrollWidth") <= width
            assert max(box["height"] for box in boxes(browser, ".name")) < 25
            assert min(box["width"] for box in boxes(browser, ".cell")) > 100


def test_search_finds_what_the_terminal_printed(desk, five, browser):
    printed = desk.report("0.json").stdout.splitlines()
    browser.open(five, "#view=cases")
    message = next(line for line in printed if "in `a/x`" in line)
    assert choose(browser, "q", message) == ["a/x"]
    assert choose(browser, "q", "Fix first: `steps` is wrong (1 case)") == ["a/x", "a/y"]
    assert choose(browser, "q", "startup.major-version: own") == ["b/z"]


def test_back_undoes_a_filter_and_a_link_says_what_the_report_lacks(page, browser):
    browser.open(page, "#view=cases")
    tools = choose(browser, "area", "tools")
    for typed in ("h", "ha", "hangs"):
        choose(browser, "q", typed)
    back(browser)
    assert texts(browser, ".name") == tools
    back(browser)
    assert texts(browser, "output, .notice") == ["7 of 7"]
    browser.open(page, "#view=cases&area=gone")
    assert texts(browser, ".notice, .name, .empty") == [
        "This report has no area “gone”.",
        "No case matches.",
    ]


def toggle(browser, name):
    browser.ask(f"document.querySelector('[data-case=\"{name}\"] summary').click()")


def test_a_reload_keeps_the_open_cases_and_scrolls_to_the_last(desk, browser, window):
    desk.view("html", desk.save("r.json", *(failing(desk, f"a/{n:02}", "x") for n in range(60))))
    window(768, 400)
    browser.open(desk.folder / "view.html", "#view=cases")
    for name in ("a/03", "a/10", "a/40", "a/10"):
        toggle(browser, name)
    choose(browser, "show", "failing")
    browser.open(desk.folder / "view.html", browser.ask("location.hash"))
    assert texts(browser, "[open] .name") == ["a/03", "a/40"]
    assert 0 < boxes(browser, "[open] .name")[1]["top"] < 100


def test_a_tab_leads_back_to_its_filters_and_takes_the_common_ones_along(page, browser):
    browser.open(page, "#view=cases&area=flow&basis=spec")
    click(browser, "nav [data-view=areas]")
    click(browser, "nav [data-view=clauses]")
    assert browser.ask("location.hash") == "#view=clauses&basis=spec"
    choose(browser, "basis", ""), choose(browser, "show", "broken")
    click(browser, "nav [data-view=cases]")
    assert texts(browser, ".name") == ["flow/wrong", "flow/wrong-too", "flow/fine"]
    click(browser, "nav [data-view=clauses]")
    assert texts(browser, ".name") == ["startup.major-version"]


@pytest.mark.parametrize(
    ("address", "view", "notice"),
    [
        ("#area=flow", "cases", []),
        ("#case=flow/wrong", "cases", []),
        ("#show=broken", "clauses", []),
        ("#area=gone", "cases", ["This report has no area “gone”."]),
        ("#case=gone", "cases", ["This report has no case “gone”."]),
        ("#view=areas&area=flow", "areas", ["This view has no filter “area”."]),
    ],
)
def test_an_address_leads_to_the_view_that_has_its_filters(page, browser, address, view, notice):
    browser.open(page, address)
    assert browser.ask("document.querySelector('section:not([hidden])').id") == view
    assert texts(browser, ".notice") == notice


def test_a_green_run_with_a_baseline_leads_with_no_new_failures(desk, browser):
    known = failing(desk, "a/x", "old", known="later", basis="spec")
    desk.view("html", desk.save("r.json", known, desk.result("a/y")))
    browser.open(desk.folder / "view.html")
    assert texts(browser, "h1 .badge") == ["0 new failures", "1 known to fail"]
    assert texts(browser, ".answers b") == ["0 new failures", "no", "no"]
    assert texts(browser, ".overview .fail") == []


def test_advice_has_a_view_of_its_own_that_leads_to_the_case(desk, browser):
    advised = desk.result("a/x", "advice", basis="advice")
    desk.view("html", desk.save("r.json", advised, desk.result("a/y")))
    browser.open(desk.folder / "view.html", "#view=advice")
    click(browser, "#advice a")
    assert texts(browser, "[open] .name, .complaint") == ["a/x", "a/x has a advice"]


def test_the_focus_follows_the_keyboard_and_stays_in_sight(desk, browser, window):
    cases = [failing(desk, f"a/{n:02}", f"cause {n:02}") for n in range(20)]
    desk.view("html", desk.save("r.json", *cases))
    window(768, 400)
    browser.open(desk.folder / "view.html")
    for _ in range(3 + 3 + 20):  # The links under "Fix first", the tabs, and the causes.
        press(browser, "Tab")
        assert focused(browser)
    assert "cause 19" in focused(browser)
    press(browser, "Enter", leaves=True)
    assert focused(browser).startswith("a/19")
    back(browser)
    for number in range(19, -1, -1):
        assert f"cause {number:02}" in focused(browser)
        press(browser, "Tab", shift=True)


def test_the_page_needs_no_other_file(page):
    text = page.read_text(encoding="utf-8")
    assert set(re.findall(r"<(\w+)[^>]* href=", text)) == {"a"}
    assert not re.search(r"src=|url\(|@import|<link", text)


def test_a_message_that_starts_with_a_name_keeps_its_letter_case(desk, browser):
    desk.view("html", desk.mixed()[0])
    browser.open(desk.folder / "view.html")
    shown = browser.ask("[...document.querySelectorAll('.symptom')].map(e => e.textContent)")
    transforms = browser.ask(
        "[...document.querySelectorAll('.symptom')]"
        ".map(e => getComputedStyle(e, '::first-letter').textTransform)"
    )
    by_text = dict(zip(shown, transforms, strict=True))
    assert (by_text["steps is wrong"], by_text["a crash"]) == ("none", "uppercase")
