"""The `boxscore` command on inputs with known answers, which are kept beside the checkout."""

import os
import sysconfig

import pytest

import check_cases
from locations import CASES


@pytest.mark.parametrize("group", ["core", "metrics", "inputs", "shapes", "defaults", "tasks"])
def test_cases(group, monkeypatch):
    if not (CASES / group).is_dir():
        pytest.skip(f"../shared/cases/{group} is absent: it holds other people's data, so it is not included")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    assert check_cases.main([str(CASES / group)]) == 0
