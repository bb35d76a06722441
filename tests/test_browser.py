"""`gpu-course lab` in a real browser: run chapter 00, move a slider, see the picture change."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.system
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")
MINUTE = 60_000


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs `pip install playwright`")
    program = os.environ.get("GPU_COURSE_BROWSER") or next(
        filter(None, map(shutil.which, BROWSERS)), None
    )
    if not program:
        pytest.skip("no Chromium or Chrome on PATH, and GPU_COURSE_BROWSER is not set")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield browser.new_page(viewport={"width": 1300, "height": 1000})
        browser.close()


@pytest.fixture
def lab(tmp_path):
    """The address of a server on a copy of the chapters, with settings of its own."""
    shutil.copytree(Path(__file__).parent.parent / "notebooks", tmp_path / "notebooks")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    token = secrets.token_hex()
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--LabApp.news_url=None"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"]
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")
    private = {name: str(tmp_path / f".{name}") for name in folders}
    with subprocess.Popen(
        [sys.executable, "-m", "course_lib", "lab", *options],
        cwd=tmp_path,
        env={**os.environ, **private, "JUPYTER_TOKEN": token},
    ) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/?token={token}"
        finally:
            server.terminate()


def command(page, name):
    page.evaluate("name => window.jupyterapp.commands.execute(name).then(() => null)", name)


def run_open_chapter(page):
    kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
    ready = f"{kernel}?.connectionStatus === 'connected' && {kernel}.status === 'idle'"
    page.wait_for_function(ready, timeout=MINUTE)
    command(page, "notebook:run-all-cells")


def scroll_to(page, locator):
    """JupyterLab lays out only the cells that are in view."""
    page.locator(".jp-WindowedPanel-outer:visible").evaluate("panel => panel.scrollTop = 0")
    page.mouse.move(700, 500)
    for _ in range(100):
        if locator.is_visible():
            break
        page.mouse.wheel(0, 400)
        page.wait_for_timeout(100)
    locator.scroll_into_view_if_needed()


def test_a_slider_changes_its_picture(lab, page):
    from playwright.sync_api import expect

    page.goto(lab)
    expect(page.locator(".jp-Notebook h1")).to_contain_text("00 ·", timeout=MINUTE)
    run_open_chapter(page)
    handle, frame = page.locator(".noUi-handle"), page.locator(".widget-html-content")
    picture = frame.locator("img")  # replaced at each step of the slider
    scroll_to(page, picture)
    expect(picture).to_have_attribute("alt", re.compile("Loading x: 8 sectors"))
    before = frame.screenshot()
    handle.hover()
    page.mouse.down()
    page.mouse.move(1200, handle.bounding_box()["y"], steps=5)
    page.mouse.up()
    expect(picture).to_have_attribute("alt", re.compile("Loading x: 32 sectors"), timeout=MINUTE)
    assert frame.screenshot() != before
