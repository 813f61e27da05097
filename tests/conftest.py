import gc
import random
import shutil
import sys
from contextlib import contextmanager

import pytest

import atari_saliency
from atari_saliency.cli import main
from atari_saliency.core.processes import keep_to_one_thread

# The tests run side by side, and Stable-Baselines3 imports TensorFlow before we do.
keep_to_one_thread()


def pytest_collection_finish():
    """Otherwise a twentieth of the time goes to searching TensorFlow's and PyTorch's modules for garbage."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="session")
def isolated(tmp_path_factory):
    """No test touches the user's resume files, cluster or DVC state."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ATARI_SALIENCY_STORE", str(tmp_path_factory.mktemp("store")))
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("dvc")))
        patch.setenv("DVC_NO_ANALYTICS", "1")
        patch.setenv("ATARI_SALIENCY_WORKERS", "1")
        patch.delenv("ATARI_SALIENCY_RAY_ADDRESS", raising=False)
        yield


@pytest.fixture(scope="session")
def agent2():
    return atari_saliency.load_agent("agent2")


@pytest.fixture(scope="session")
def recurrent():
    return atari_saliency.load_agent("a3c_breakout")


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        main(list(map(str, arguments)))
        return capsys.readouterr()

    return call


@pytest.fixture
def refused(capsys):
    """Run the command, which must end with one line and no traceback. Returns that line."""

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        lines = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("reading ")]
        assert stop.value.code == 2
        assert len(lines) == 1, lines
        return lines[0]

    return call


@pytest.fixture(autouse=True)
def seeded_weights():
    """A test's untrained network gets the same weights in every run. Keras draws its seeds from `random`."""
    random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture(autouse=True)
def brief_import_checks(monkeypatch, request):
    """Hundreds of tests import a model. Those that are about an import's episodes ask for them in full."""
    if "full_import_checks" not in request.keywords:
        monkeypatch.setattr("atari_saliency.agents.importers.trial_episodes.STEPS", 5)
        monkeypatch.setattr("atari_saliency.agents.importers.trial_episodes.MOST_STEPS", 60)
        monkeypatch.setattr("atari_saliency.agents.importers.trial_episodes.MOST_EPISODES", 1)


@pytest.fixture(autouse=True)
def brief_practice(monkeypatch):
    """For agents whose practice is not shipped."""
    monkeypatch.setattr("atari_saliency.agents.reference_episodes.STEPS", 100)
    monkeypatch.setattr("atari_saliency.agents.reference_episodes.STATES", 24)


@pytest.fixture(scope="module")
def browser():
    """A real Chromium with no network. Without one these tests fail, and say how to get it."""
    from playwright.sync_api import Error, sync_playwright

    installed = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    with sync_playwright() as playwright:
        try:
            yield playwright.chromium.launch(executable_path=installed)
        except Error as error:
            pytest.fail(f"install Chromium, or run `.venv/bin/playwright install chromium` ({error.message[:80]})")


@pytest.fixture
def opened(browser):
    """Open a page, which must raise no error and ask the network for nothing."""

    @contextmanager
    def open_page(address, width=1280, height=800, **options):
        context = browser.new_context(viewport={"width": width, "height": height}, offline=True, **options)
        page, problems = context.new_page(), []
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request", lambda asked: asked.url.startswith(("file:", "data:", "blob:")) or problems.append(asked.url)
        )
        page.goto(address)
        yield page
        assert problems == []
        context.close()

    return open_page
