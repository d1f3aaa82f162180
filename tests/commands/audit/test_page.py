"""The HTML report, in a real browser."""

import os
import shutil
from dataclasses import replace

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from servegate.engine.findings import Action, Finding
from servegate.objects.paths import Path
from servegate.platform.status.traffic import Role, Route, Target
from servegate.platform.system import Detected
from servegate.reports.page import html_page
from servegate.reports.traffic import Model
from servegate.results import ClusterFacts, Entry, Report, Subject
from tests.commands.audit import estate as layout

HOSTILE = (
    "\"'></span></script></style></title><img src=x onerror=\"document.title='run'\">"
    "<script>document.title='run'</script>&amp;{{7*7}}"
)
_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
    "--window-size=1280,900",
)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    driver = shutil.which("chromedriver")
    if not (program and driver):
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    # Given the driver's path, Selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    def opened(page):
        (tmp_path / "audit.html").write_text(page, "utf-8")
        browser.get((tmp_path / "audit.html").as_uri())

    yield opened
    # A script error, or anything that the page's own policy had to block, would be logged.
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def visible(browser, selector):
    script = """
        return [...document.querySelectorAll(arguments[0])]
            .filter((each) => each.checkVisibility())
            .map((each) => each.textContent.trim())"""
    return browser.execute_script(script, selector)


def choose(browser, **values):
    for name, value in values.items():
        Select(browser.find_element(By.NAME, name)).select_by_visible_text(value)


def picture(browser, kind, name):
    return visible(browser, f'.model[data-object="{kind} {name}"] li')


def test_totals_fixes_and_pictures(audit, browser, show):
    show(audit("-o", "html").stdout)
    assert visible(browser, ".totals dd") == ["2", "5", "2", "1", "3"]
    assert len(visible(browser, ".finding .fix")) == 10
    assert visible(browser, ".banner") == []
    assert picture(browser, "SeldonDeployment", "healthy") == ["main 100%", "next 30% copied"]
    assert picture(browser, "SeldonDeployment", "frozen") == [
        "main wants 100% 75%",
        "canary wants 0% 25%",
        "next 100% copied",
    ]
    assert picture(browser, "SeldonDeployment", "unpatched")[2] == "distilled wants 20% nothing"
    assert picture(browser, "InferenceService", "iris")[1] == "iris-next wants 100% nothing"
    assert picture(browser, "Rollout", "shop") == [
        *("shop-canary 20%", "shop-stable 80%"),
        *("shop-canary 0%", "shop-stable 100%"),
    ]
    lines = browser.find_elements(By.CSS_SELECTOR, '[data-object="VirtualService frozen"] path')
    main, canary, mirror = (each.value_of_css_property for each in lines)
    assert float(main("stroke-width")[:-2]) > float(canary("stroke-width")[:-2])
    assert main("stroke-dasharray") == "none" != mirror("stroke-dasharray")


def test_filters(audit, browser, show):
    show(audit("-o", "html").stdout)
    rules, models = ".finding p:first-of-type b", ".model h3"
    choose(browser, namespace="shop")
    assert visible(browser, rules) == ["flagger-capacity", "rollout-alb-weights"]
    assert (len(visible(browser, models)), visible(browser, "#findings-shown")) == (4, ["2 of 10"])
    choose(browser, action="deny")
    assert visible(browser, ".empty")[0] == "No findings match the filters."
    choose(browser, namespace="all")
    assert visible(browser, rules) == ["kserve-model-missing", "seldon-negative-weight"]
    choose(browser, action="all", rule="seldon-route-mirrors")
    assert visible(browser, ".subject h3") == ["VirtualService models/unpatched"]
    assert visible(browser, models) == ["SeldonDeployment models/unpatched"]
    choose(browser, rule="all", namespace="(cluster-wide)")
    assert visible(browser, rules) == ["policy-exception-expired"]
    choose(browser, namespace="all")
    browser.find_element(By.NAME, "text").send_keys("IN MARCH\n")
    assert visible(browser, rules) == ["shadow-first"]


def test_the_filter_by_category(audit, browser, show):
    show(audit("-o", "html").stdout)
    choose(browser, category="capacity")
    assert visible(browser, ".finding p:first-of-type b") == ["flagger-capacity"]


def test_a_known_bug_is_one_card_whose_objects_the_filters_narrow(browser, show):
    rule_id = "bug-flagger-revert-does-not-wait"
    subjects = [Subject(place, "Canary", "shop", "") for place in ("east", "west")]
    finding = Finding(rule_id, Action.AUDIT, "Canary", "", "shop", Path(["spec"]), "lost", "Go.")
    entries = [Entry(replace(finding, namespace=at, fixed_in="1.44.0")) for at, *_ in subjects]
    facts = ClusterFacts("", [], {}, {})
    show("".join(html_page(Report(entries, 2, subjects, cluster=facts), [])))
    assert (visible(browser, ".bug b")[::2], visible(browser, ".finding")) == ([rule_id], [])
    assert visible(browser, ".bug li") == ["Canary east/shop spec", "Canary west/shop spec"]
    assert "is the lowest release that fixes the most: 1 of 1" in visible(browser, ".advice")[0]
    choose(browser, namespace="west")
    assert visible(browser, ".bug li") == ["Canary west/shop spec"]
    browser.find_element(By.NAME, "text").send_keys("absent")
    assert visible(browser, ".bugs") == []


def assert_nothing_ran(browser):
    assert browser.title.startswith("servegate audit of")
    assert browser.find_elements(By.CSS_SELECTOR, "img, [onerror]") == []
    assert len(browser.find_elements(By.TAG_NAME, "script")) == 1


def test_hostile_text_from_the_cluster_stays_text(estate, audit, browser, show):
    with layout.visiting(estate, "hostile") as store:
        predictors = layout.predictor(HOSTILE, traffic=-1), layout.predictor("b", traffic=101)
        store(layout.model("hostile", *predictors, within="hostile"))
        show(audit("-n", "hostile", "-o", "html").stdout)
    assert_nothing_ran(browser)
    assert visible(browser, ".model li span")[0] == HOSTILE
    assert any("<img src=x" in each for each in visible(browser, ".message"))


def test_hostile_text_in_every_field_stays_text(browser, show):
    """The API server would refuse most of these, but the page does not rely on that."""
    x = HOSTILE
    finding = Finding(x, Action.DENY, x, x, x, Path([x]), f"{x}\x00\u202e", f"`{x}`")
    facts = ClusterFacts(x, [Detected(x, x, x, x)], {x: x}, {})
    report = Report([Entry(finding, x, 1)], 1, [Subject(x, x, x, x, file=x)], cluster=facts)
    show("".join(html_page(report, [Model(x, x, x, [Route(x, [Target(x, Role.LIVE, 100)])])])))
    assert_nothing_ran(browser)
    assert "This audit is incomplete" in visible(browser, ".banner")[0]
    choose(browser, namespace=x, rule=x)
    assert visible(browser, ".subject h3") == visible(browser, ".model h3") == [f"{x} {x}/{x}"]
    assert visible(browser, ".message") == [rf"{x}\x00\u202e"]
    assert visible(browser, ".fix code") == [x]
