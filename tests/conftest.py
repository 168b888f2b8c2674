import gc
import os

import matplotlib
import pytest
from hypothesis import settings

import wl1lab
from wl1lab.cluster import Local, open_cluster

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# The first needs Windows, and the others fork, send signals or run SLURM.
WINDOWS_ONLY = ["cluster/test_windows.py"]
POSIX_ONLY = [f"cluster/test_{name}*.py" for name in ("faults", "processes", "slurm")]
collect_ignore_glob = POSIX_ONLY if os.name == "nt" else WINDOWS_ONLY


def pytest_collection_finish():
    """As the command line does: walking the libraries' objects costs a fifteenth of a test."""
    gc.freeze()
    gc.set_threshold(200_000)


# These files take longest, much of it in waiting. Begun last, they would leave the cores idle.
LONGEST = ["slurm", "studies", "docs", "faults", "cache", "extending", "verify"]


def pytest_collection_modifyitems(items):
    ranks = {f"test_{name}.py": rank for rank, name in enumerate(LONGEST)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


def require(available, what):
    """Skip without a system tool; but CI, which installs them all, must never skip."""
    if not available:
        (pytest.fail if os.environ.get("WL1LAB_SKIP_NOTHING") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def client():
    with open_cluster(Local(2)) as cluster:
        yield cluster.client


@pytest.fixture
def run(client, tmp_path):
    """Run a sweep on the shared cluster, into a store of this test's."""

    def run(sweep, name="store.zarr", **options):
        return wl1lab.run(sweep, tmp_path / name, client, progress=False, **options)

    return run


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def verify(client, tmp_path):
    return lambda name="store.zarr", **options: wl1lab.verify(
        tmp_path / name, client=client, progress=False, **options
    )
