import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from samples import make_folder

import fednet  # noqa: F401 (first, so that it switches off the telemetry of what tests import)

REPOSITORY = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("FEDNET_TEST_DATA", REPOSITORY.parent / "shared" / "data")).resolve()

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs" / page).read_text("utf-8"), re.S)


@pytest.fixture(scope="session", autouse=True)
def _session_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEDNET_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("FEDNET_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setenv("PYTHONPATH", str(REPOSITORY), prepend=os.pathsep)
        patch.setenv("no_proxy", "127.0.0.1", prepend=",")
        patch.delenv("FEDNET_WEIGHTS", raising=False)
        yield


@pytest.fixture(autouse=True)
def _own_folders(tmp_path_factory, monkeypatch):
    """Tests share one cache, as runs do, but not their downloads, models or working directory."""
    import logging

    monkeypatch.setenv("FEDNET_DATA", str(tmp_path_factory.mktemp("data")))
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
    log = logging.getLogger("fednet")
    log.handlers, log.propagate = [], True


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDNET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"needs the test data in {DATA}; set FEDNET_TEST_DATA")
    return DATA


@pytest.fixture
def photos(tmp_path):
    return make_folder(tmp_path / "photos")


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and check its exit code."""
    from fednet.cli.main import main

    def run(*arguments, code=0):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert status == code, err
        return SimpleNamespace(out=out, err=err, rows=list(csv.DictReader(out.splitlines())))

    return run


@pytest.fixture
def python():
    """Run Python in a new process, and check its exit code."""

    def run(*arguments, code=0, **options):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def standin(tmp_path_factory, _session_folders):
    """The name of a small backbone with random weights."""
    from standin import register

    return register(tmp_path_factory.mktemp("standin") / "weights.safetensors")


@pytest.fixture
def server():
    from loopback import serving

    with serving() as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open a page offline. It may request nothing, log no error, and not scroll sideways."""
    context, problems = browser.new_context(offline=True), []

    def open_page(path, width=1280):
        page, url = context.new_page(), Path(path).resolve().as_uri()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: problems.append(dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or problems.append(r.url))
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    context.close()
    assert not problems
