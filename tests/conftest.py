import contextlib
import logging
import os
import shutil

import pytest
import torch

os.environ["MPLBACKEND"] = "Agg"
os.environ["SCIPY_ARRAY_API"] = "1"  # else scikit-learn skips one of its estimator checks
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

# Whether a test compiles depends on those before it. test_jit.py checks this line in a new process.
logging.getLogger("digitknn").addFilter(lambda record: "Compiling for" not in record.getMessage())

with contextlib.suppress(ImportError):  # the tests that `scripts/gpu` runs do without it
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=25,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA card")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep the tests out of the user's own cache and data."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIGITKNN_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def mnist():
    from digitknn import load_mnist

    return load_mnist()


@pytest.fixture(scope="session")
def recognizer():
    from digitknn import Recognizer

    return Recognizer(device="cpu")


@pytest.fixture(scope="session")
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        stop = pytest.fail if os.environ.get("DIGITKNN_REQUIRE_BROWSER") else pytest.skip
        stop("this test needs Chromium on the PATH")
    return path


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
