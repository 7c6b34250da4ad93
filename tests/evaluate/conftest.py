import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE = 180_000  # ms. WebGL runs in software


@pytest.fixture
def page():
    """In the system's Chromium. It fails a test if it throws, opens a dialog or asks anything of another machine."""
    complaints = []

    def allow_only_local(route):
        if route.request.url.startswith(("file:", "http://127.0.0.1:")):
            return route.continue_()
        complaints.append(route.request.url)
        return route.abort()

    assert shutil.which("chromium"), "needs Chromium: apt-get install chromium"
    with sync_playwright() as playwright:
        arguments = [*QUIET, "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
        page = browser.new_page(viewport={"width": 900, "height": 660})
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        page.route("**", allow_only_local)
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        yield page
        browser.close()
    assert not complaints
