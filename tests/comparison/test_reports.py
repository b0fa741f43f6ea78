import dataclasses
import json
import pickle
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from markdown_it import MarkdownIt
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from skeval import PairedBootstrapComparator, compare_predictions, evaluate, evaluate_predictions
from skeval._results import rounding
from tests.comparison.test_bootstrap import disagreeing
from tests.helpers import AWKWARD_NAME, quiet, two_classifiers

NAMES = [AWKWARD_NAME, "1. *a* _b_ [c](d) `e`", r"- \input{x} 5% #~^ -- inf", "nan"]


def results(name):
    y, a, b = two_classifiers()
    labels = np.array([name.replace("nan", "inf"), "other"])
    with quiet():
        comparator = PairedBootstrapComparator({name: "f1", "acc": "accuracy"}, n_resamples=999)
        return [
            compare_predictions(y, a, b, names=(name, "B"), alternative="greater"),
            compare_predictions(y, a, b, names=(name, "B"), scoring="accuracy", method="mcnemar"),
            compare_predictions(
                [0, 0, 0, 1], [1, 2, 3, 4], [4, 3, 2, 1], names=(name, "B"), scoring="roc_auc"
            ),
            comparator.fit_predictions(y, {name: y, "b": b, "c": b}).results_,
            evaluate_predictions(labels[y], labels[a], name=name, sample_weight=y + 0.5),
        ]


def text_of(markup):
    root = ET.fromstring(f"<root>{markup}</root>")
    assert {each.tag for each in root.iter()} <= {
        "root",
        "div",
        "p",
        "strong",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    return [each.text for each in root.iter()]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(name):
    for result in results(name):
        assert name in str(result)
        markdown = MarkdownIt("commonmark").enable("table").render(result.to_markdown())
        # A class cannot be called "nan", so that name is only in an evaluation's title.
        wanted = {name, "nan on 400 weighted rows"}
        assert wanted & set(text_of(result._repr_html_())) and wanted & set(text_of(markdown))


def test_latex_is_escaped():
    latex = results(AWKWARD_NAME)[0].to_latex()
    assert r"\textless{}b\textgreater{}a\textbar{}b\_\$1\& & $0." in latex
    assert r"\infty]$" in latex
    assert not re.search(r"(?<!\\)%", latex)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    body = "\n".join(result.to_latex() for name in NAMES for result in results(name))
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"],
        cwd=tmp_path,
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert done.returncode == 0, done.stdout[-1000:]


@pytest.mark.parametrize("name", [AWKWARD_NAME, "nan"])
def test_results_round_trip_through_strict_json_and_pickle(name):
    for result in results(name):
        stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        assert stored["format_version"] == 1
        assert {"seed", "skeval_version", "scoring"} < set(stored["settings"])
        for copy in (type(result).from_dict(stored), pickle.loads(pickle.dumps(result))):
            assert (copy, str(copy)) == (result, str(result))
        with pytest.raises(ValueError, match="Upgrade"):
            type(result).from_dict(stored | {"format_version": 2})


def test_results_are_immutable():
    result = pickle.loads(pickle.dumps(results("A")[0]))
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 0
    with pytest.raises(ValueError, match="read-only"):
        result.distribution[0] = 0


def test_data_frames_hold_unrounded_numbers():
    one, _, _, table, evaluation = results("A")
    assert one.to_pandas().loc[0, "low"] == one.confidence_interval.low
    assert table.to_pandas().pvalue_adjusted.tolist() == [each.pvalue_adjusted for each in table]
    assert evaluation.to_pandas().score.tolist() == [evaluation["f1_macro"].score]
    assert (
        evaluation.to_pandas(per_class=True).score[1] == evaluation.per_class["A"]["recall"].score
    )


def test_the_printed_result():
    result = compare_predictions(
        *disagreeing(100, 4, 16), scoring="accuracy", names=("new", "old"), method="mcnemar"
    )
    assert str(result).splitlines() == [
        "accuracy on 100 rows",
        "",
        "                score",
        "  new          0.8400",
        "  old          0.9600",
        "  difference  -0.1200",
        "",
        "p = 0.012 (exact McNemar test, two-sided)",
        "old is better than new, significant at the 5% level.",
    ]
    clear = str(
        compare_predictions(*disagreeing(1000, 200, 50), scoring="accuracy", random_state=0)
    )
    assert re.search(r"difference +\+0\.150 +\[0\.1\d\d, 0\.1\d\d\]", clear)
    assert "p < 0.0002 (adjusted paired bootstrap, two-sided, 9,999 resamples)" in clear
    assert "may still exist" in str(compare_predictions(*disagreeing(100, 9, 8)))


def test_rounding_never_crosses_the_line():
    assert rounding.pvalue(0.05004, 0.05, False) == "0.05004"
    assert rounding.pvalue(1 / 3000, 0.05, True) == "< 0.00034"
    assert rounding.interval((0.00002, 0.1), 3, null=0) == "[0.00002, 0.100]"
    assert (
        rounding.number(3.21e-12, rounding.decimals_for((3e-12, 3.4e-12), 3.21e-12)) == "3.21e-12"
    )


def test_a_tiny_slice_does_not_take_the_decimals_of_the_others():
    new, old = np.random.default_rng(0).random((2, 4008))
    new[-8:] *= 20
    by = np.repeat(["east", "west", "tiny"], [2000, 2000, 8])
    with quiet():
        table = compare_predictions(None, new, old, by=by, random_state=0)
    assert f" {new[:2000].mean():.3f} " in str(table)


def test_an_interval_holds_only_differences_that_are_possible():
    y = np.ones(6, dtype=int)
    new = np.array([1, 1, 1, 1, 1, 0])
    with quiet():
        result = compare_predictions(y, new, 1 - y, scoring="accuracy", method="shift")
    assert result.confidence_interval.high == 1


def test_a_class_table_says_that_it_is_not_at_the_operating_point():
    X, y = make_classification(300, random_state=0)
    model = LogisticRegression().fit(X, y)
    note = "uses the model's own threshold"
    assert note in str(evaluate(model, X, y, scoring="specificity@sensitivity=90%", n_resamples=99))
    assert note not in str(evaluate(model, X, y, scoring="roc_auc", n_resamples=99))
