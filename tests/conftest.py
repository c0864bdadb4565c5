"""Generated tests are repeatable. HYPOTHESIS_PROFILE=thorough runs many more examples."""

import importlib.util
import json
import os
import sys
import warnings
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from boxscore import compat

# The AWS SDK in pyarrow would otherwise ask the network which machine it is on.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# They need torch, so they run only when named: `make test-frameworks`.
collect_ignore = ["frameworks"]

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Writes data as JSON under a name, and returns the path."""
    folder = tmp_path_factory.mktemp("json")

    def write(name, data):
        (folder / name).write_text(json.dumps(data))
        return str(folder / name)

    return write


@pytest.fixture
def installed():
    """The layers, in place of packages that tests have imported already."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* was imported before install")
        compat.install()
    yield
    compat.uninstall()


@pytest.fixture(scope="module")
def lvis():
    """Its evaluator, without the package's `__init__`, which imports OpenCV. It still spells `np.float`."""
    spec = importlib.util.find_spec("lvis")
    if spec is None:
        pytest.skip("lvis is absent: pip install --no-deps lvis==0.5.3")
    with (
        mock.patch.dict(sys.modules, lvis=importlib.util.module_from_spec(spec)),
        mock.patch.object(np, "float", float, create=True),
    ):
        yield importlib.import_module("lvis.eval")
