"""Chromium for the browser tests, which install it if the machine has none."""

import os
import platform
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    """A headless browser."""
    path = _executable()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        try:
            yield browser
        finally:
            browser.close()


def _executable():
    """The system's Chromium, or None for Playwright's own."""
    if path := shutil.which("chromium"):
        return path
    # Debian's first, since a network that mirrors packages may not reach Playwright's download.
    if os.geteuid() == 0 and _is_debian():
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for words in (["update"], ["install", "--yes", "--no-install-recommends", "chromium"]):
            subprocess.run(["apt-get", "--quiet", *words], env=quiet, check=True)
        return shutil.which("chromium")
    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return None


def _is_debian():
    """Not Ubuntu, whose `chromium` package is a snap."""
    return sys.platform == "linux" and platform.freedesktop_os_release()["ID"] == "debian"
