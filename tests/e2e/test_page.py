"""report.html in headless Chromium, and a template of the user's own."""

import shutil

import pytest
from support.large_report import MARKUP
from support.user import lacking


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    if not shutil.which("chromedriver"):
        lacking("no chromedriver; install chromium-driver")
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1280,900"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def rows(browser):
    script = (
        "return [...document.querySelectorAll('.sortable tbody tr')].filter(r => r.offsetHeight).map(r => r.innerText)"
    )
    return browser.execute_script(script)


@pytest.mark.core
def test_the_page_filters_sorts_and_changes_its_theme(browser, large):
    def find(selector):
        return browser.find_element("css selector", selector)

    browser.get((large / "report.html").as_uri())
    assert len(rows(browser)) == len(browser.find_elements("css selector", "#heat td[data-verdict]")) == 200
    assert "✖ slower" in rows(browser)[0] and find("#heat td.faster").text.startswith("✔ −")
    browser.find_elements("css selector", ".sortable button")[2].click()
    assert "✔ faster" in rows(browser)[0]
    find("input[value=same]").click()
    assert len(rows(browser)) == 20
    find("#filter").send_keys("BENCH0 12.3")
    assert [row.split("\t")[:2] for row in rows(browser)] == [["bench0", "12.3"]]
    light = find("body").value_of_css_property("background-color")
    find("#theme").click()
    assert find("body").value_of_css_property("background-color") != light
    assert (browser.title, browser.find_elements("tag name", "img"), browser.get_log("browser")) == ("t", [], [])
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_page_of_a_run_has_its_samples_packages_and_logs(browser, user):
    user.write(
        "b.py",
        f"import motor\ndef time_work():\n    motor.work()\ndef time_broken():\n    print({MARKUP!r})\n    1 / 0",
    )
    run = user("compare", "motor==1.0.0", "motor==2.0.0", "-b", "b.py", "--threshold=60%")
    browser.get((run.folder / "report.html").as_uri())
    browser.find_element("css selector", "#problems details summary").click()
    assert MARKUP in browser.find_element("css selector", "#problems pre").text
    assert "motor 1.0.0 2.0.0" in browser.find_element("id", "environments").text
    assert len(browser.find_elements("css selector", ".plots polyline")) == 2


def test_a_template_of_ones_own(user, large):
    template = user.write(
        "t.j2", "{{ conclusion | text }}\n{{ lines | selectattr('changed') | list | length }} changed"
    )
    assert user("report", large / "t.csv", "--template", template).markdown.endswith("\n20 changed")
    for broken, words in (("{% if %}", "line 1"), ("{{ nothing }}", "'nothing' is undefined")):
        run = user("report", large / "t.csv", "--template", user.write("t.j2", broken))
        assert (run.status, words in run.stderr) == (2, True)
