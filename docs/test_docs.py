"""Run the code in the README, the manual and the docstrings: python -m pytest docs"""

import doctest
import importlib
import os
import re
import runpy
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest
from refresh import DOCS, PAGES, refreshed

SCRIPTS = sorted(DOCS.glob("examples/*.py"))
SOURCES = {path.name: path.read_text() for path in SCRIPTS} | {
    page.name: "\n".join(blocks)
    for page in PAGES
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
}


@pytest.fixture(autouse=True)
def no_windows_or_files(monkeypatch, tmp_path):
    plt.switch_backend("Agg")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_page_shows_what_its_code_prints_and_what_the_benchmarks_found(page):
    assert refreshed(page, draws=False) == page.read_text(), "Run python docs/refresh.py."


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_a_script_runs_without_warnings(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    assert capsys.readouterr().out


def test_stale_output_is_replaced(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nprint(2)\n```\n\n```text\n1\n```\n")
    assert refreshed(page, draws=False).endswith("```text\n2\n```\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https://)([^)#]+)", page.read_text())
    assert [each for each in targets if not (page.parent / each).exists()] == []


@pytest.mark.parametrize("module", ["skeval", "skeval.metrics", "skeval.plot"])
def test_the_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert (failed, attempted > 0) == (0, True)


MISTAKES = """
from skeval import compare_predictions, make_scorer
from skeval.metrics import f1_score, ndcg_at_k

y = [0, 1]
compare_predictions(y, y, y, method="percentil")  # wrong
compare_predictions(y, y, y).p_value  # wrong
compare_predictions(y, y, y, scoring="f1").pvalue
compare_predictions(y, y, y, scoring=make_scorer("f1"), method="shift").pvalue
compare_predictions(y, y, y, scoring=["f1"]).pvalue  # wrong
compare_predictions(y, y, y, scoring={"mine": "f1"})[0].pvalue
compare_predictions(y, y, y, n_resample=99)  # wrong
f1_score(y, y, average="macro").is_integer()
f1_score(y, y, average="marco")  # wrong
f1_score(y, y, average=None).mean()
ndcg_at_k(y, y, k=1).mean()  # wrong
"""


def test_a_type_checker_accepts_the_examples_and_rejects_mistakes(tmp_path):
    for name, code in {**SOURCES, "mistakes.py": MISTAKES}.items():
        (tmp_path / (re.sub(r"\W", "_", name) + ".py")).write_text(code)
    untyped = [f"--untyped-calls-exclude={name}" for name in ("distributed", "sacrebleu")]
    options = ["--strict", "--ignore-missing-imports", *untyped]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "--follow-imports=silent", "."],
        cwd=tmp_path,
        env={**os.environ, "MYPYPATH": str(DOCS.parent)},
        capture_output=True,
        text=True,
    )
    lines = enumerate(MISTAKES.splitlines(), start=1)
    wrong = {f"mistakes_py.py:{number}" for number, line in lines if line.endswith("# wrong")}
    assert set(re.findall(r"^(\S+:\d+): error", done.stdout, re.MULTILINE)) == wrong, done.stdout
