"""The docstrings are written out by hand, so these tests keep them true and in step."""

import inspect
import re
from collections import defaultdict
from typing import Literal, get_args, get_origin

import pytest

import skeval
import skeval.plot

RESULTS = {"Comparison", "ComparisonTable", "ConfidenceInterval", "Estimate", "Evaluation"}
PUBLIC = {
    name: getattr(module, name)
    for module in (skeval, skeval.metrics, skeval.plot)
    for name in module.__all__
    if callable(getattr(module, name))
    and name not in {*RESULTS, "Settings", "AlignedRankings", "Gate", "Leaderboard", "Standing"}
}
METHODS = {
    f"{name}.{method}": getattr(owner, method)
    for name, owner in PUBLIC.items()
    for method in ("fit", "fit_predictions", "from_estimator", "from_predictions", "from_search")
    if hasattr(owner, method)
}
EVERYTHING = PUBLIC | METHODS


def sections(target):
    parts = re.split(r"^(\w[\w ]*)\n-+\n", inspect.getdoc(target), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def described(target):
    """Return each parameter's type line and description."""
    text = sections(target).get("Parameters", "")
    entries = re.findall(r"^(\w+) : (.*)\n((?: .*\n?)+)", text, flags=re.MULTILINE)
    return {name: (kind, " ".join(words.split())) for name, kind, words in entries}


def choices(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return set().union(*map(choices, get_args(annotation)))


@pytest.mark.parametrize("name", EVERYTHING)
def test_a_docstring_describes_its_signature(name):
    target = EVERYTHING[name]
    parameters = dict(inspect.signature(target).parameters)
    parameters.pop("self", None)
    entries = described(target)
    assert list(entries) == list(parameters)
    for key, (kind, words) in entries.items():
        if (stated := re.search(r"default=(.*)", kind)) and "nan" not in kind:
            assert eval(stated[1]) == parameters[key].default
        assert all(f'"{each}"' in kind + words for each in choices(parameters[key].annotation))
    assert inspect.isclass(target) or "Returns" in sections(target)
    assert name in METHODS or "See Also" in sections(target)
    assert set(re.findall(r"``(\w+)=", sections(target).get("Returns", ""))) <= set(parameters)


@pytest.mark.parametrize(
    "family",
    [
        "compare|compare_predictions|evaluate.*|PairedBootstrapComparator.*",
        "leaderboard.*|evaluate.*",
        "(precision|recall|specificity|npv|f1|fbeta)_score",
        "roc_auc_score|average_precision_score",
        ".*_at_k",
        "(gain|lift)_.*",
        ".*_at_(specificity|fpr|sensitivity|recall|precision)|(gini|ks)_score",
        "log_loss|brier_score_loss",
        ".*(absolute|squared)_error",
        "calibration_.*|observed_expected_ratio",
        "Scorer|make_scorer",
        r"(Roc|PrecisionRecall|Gain|Lift|Calibration|DecisionCurve)Display\..*",
        r"AtKDisplay\..*",
    ],
)
def test_a_family_describes_a_parameter_in_one_way(family):
    members = [target for name, target in EVERYTHING.items() if re.fullmatch(family, name)]
    assert len(members) > 1
    texts = defaultdict(set)
    for target in members:
        for name, entry in described(target).items():
            # A comparison has more methods than one model's interval has.
            texts[name, name == "method" and "permutation" in entry[0]].add(entry)
    assert not {name: each for name, each in texts.items() if len(each) > 1}
