"""Run the code in the README, the manual and the docstrings: python -m pytest docs"""

import doctest
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parent
SOURCES = {path.name: path.read_text() for path in DOCS.glob("examples/*.py")} | {
    page.name: "\n".join(blocks)
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
}


@pytest.fixture(autouse=True)
def no_windows(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")


@pytest.mark.parametrize("name", sorted(SOURCES))
def test_the_code_runs_without_warnings(name, tmp_path):
    (tmp_path / "page.py").write_text(SOURCES[name])
    strict = ["-Werror::UserWarning", "-Werror::FutureWarning", "-Werror::RuntimeWarning"]
    done = subprocess.run(
        [sys.executable, *strict, "page.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    if name == "README.md":
        assert f"```text\n{done.stdout}```" in (DOCS.parent / name).read_text()


@pytest.mark.parametrize("module", ["skeval", "skeval.metrics", "skeval.plot"])
def test_the_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert (failed, attempted > 0) == (0, True)
