"""Headless Chromium, and a report that is open in it."""

import base64
import os
import shutil
import subprocess

import pytest
from selenium import webdriver

from id3spark.export.render import render


class Page:
    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder

    def open(self, model, width=1400, **options):
        path = self.folder / "report.html"
        path.write_text(render(model, "html", **options), encoding="utf-8")
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.get(path.as_uri())

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression):
        """A JavaScript expression of `e`, for every element that the selector finds."""
        found = "[...document.querySelectorAll(arguments[0])]"
        return self.run(f"return {found}.map((e) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def cells(self, selector):
        """The visible text of a table's body, by row."""
        return self.each(f"{selector} tbody tr", "[...e.cells].map((cell) => cell.innerText)")

    def choose(self, selector, text):
        script = """const [list, text] = arguments;
            list.selectedIndex = [...list.options].findIndex((option) => option.text === text);
            if (list.selectedIndex < 0) throw new Error(`no option ${text}`);
            for (const name of ["input", "change"]) {
              list.dispatchEvent(new Event(name, { bubbles: true }));
            }"""
        self.run(script, self.find(selector), text)

    def search(self, text):
        script = """Object.assign(byId("search"), { value: arguments[0] })
            .dispatchEvent(new Event("input"))"""
        self.run(script, text)

    @property
    def selected(self):
        """The node that the side panel shows."""
        return int(self.texts("#node .eyebrow")[0].split()[1])

    def printed(self):
        """The text of the page saved as a PDF, with all white space as single spaces."""
        if not shutil.which("pdftotext"):
            pytest.skip("needs pdftotext on the PATH")
        pdf = base64.b64decode(self.driver.execute_cdp_cmd("Page.printToPDF", {})["data"])
        text = subprocess.check_output(["pdftotext", "-raw", "-", "-"], input=pdf)
        return " ".join(text.decode().split())


@pytest.fixture(scope="session")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-dev-shm-usage", "--lang=en-US"]
    for flag in [*flags, *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path)
    assert browser.get_log("browser") == []  # no error, and nothing that the policy had to block
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
