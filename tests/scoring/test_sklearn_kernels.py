"""scikit-learn's functions, scorers and names run on kernels, and keep their meaning there."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics as sk
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from skeval import evaluate, evaluate_predictions, get_scorer
from skeval._inputs.eval_set import EvalSet
from skeval._kernels.base import Units
from skeval._scoring.callables import sklearn_kernels
from skeval._scoring.responses import Fitted, Stored
from skeval._scoring.scored_model import score_model
from tests.helpers import close, rngs, two_classifiers
from tests.scoring.test_differential import TASKS, X, answer

pytestmark = pytest.mark.filterwarnings("ignore")
N = 14


def draw(task, rng):
    """Return few rows, so that resamples often lack a class. Some classes are only predicted."""
    y = np.append(np.arange(3), rng.choice(3, N - 3, p=[0.6, 0.3, 0.1]))
    chances = rng.integers(1, 5, (N, 3)).astype(float)
    tags = rng.permuted(rng.random((N, 3)) < [0.5, 0.3, 0.1], axis=1).astype(int)
    tags[:2] = [1, 1, 0], [0, 0, 1]
    return {
        "binary": (y % 2, rng.integers(2, size=N)),
        "classes": (3 * y, rng.choice([0, 3, 4, 6], N)),
        "tags": (tags, (chances > 2).astype(int)),
        "scores": (y % 2, chances[:, 0] / 5),
        "class scores": (y, chances / chances.sum(axis=1, keepdims=True)),
        "tag scores": (tags, chances),
        "outputs": rng.gamma(2, size=(2, N, 2)),
    }[task]


AVERAGES = [{"average": each} for each in ("macro", "micro", "weighted")]
RATIOS = "f1_score precision_score recall_score jaccard_score"
CASES = [
    (name, task, options)
    for names, tasks, choices in [
        (RATIOS, "binary", [{}, {"pos_label": 0, "zero_division": 1}]),
        (RATIOS, "classes,tags", AVERAGES),
        (RATIOS, "tags", [{"average": "samples"}]),
        ("fbeta_score", "classes", [{"beta": 2, "average": "macro", "labels": [0, 6, 9]}]),
        ("accuracy_score zero_one_loss", "classes,tags", [{}, {"normalize": False}]),
        ("hamming_loss", "classes,tags", [{}]),
        ("balanced_accuracy_score matthews_corrcoef", "binary,classes", [{}]),
        ("cohen_kappa_score", "classes", [{}]),
        ("roc_auc_score", "scores,tag scores", [{}, {"max_fpr": 0.4}]),
        ("roc_auc_score", "class scores", [{"multi_class": "ovr", "labels": [0, 1, 2]}]),
        ("average_precision_score", "scores,tag scores", AVERAGES),
        ("log_loss", "scores", [{"labels": [0, 1]}]),
        ("log_loss", "class scores", [{"labels": [0, 1, 2]}]),
        ("brier_score_loss", "scores", [{}]),
        ("top_k_accuracy_score", "class scores", [{"labels": [0, 1, 2]}]),
        ("top_k_accuracy_score", "scores", [{"k": 1, "labels": [0, 1]}]),
        (
            "mean_absolute_error mean_squared_error root_mean_squared_error r2_score "
            "mean_absolute_percentage_error mean_squared_log_error root_mean_squared_log_error "
            "mean_pinball_loss",
            "outputs",
            [{}, {"multioutput": [1, 2]}],
        ),
    ]
    for name in names.split()
    for task in tasks.split(",")
    for options in choices
    if hasattr(sk, name)
]


def on_resamples(scored, function, truth, output, weight, rng):
    assert not scored.kernel.is_slow
    counts = rng.multinomial(len(truth), np.full(len(truth), 1 / len(truth)), size=3).T
    for value, column in zip(scored.kernel.bind(Units(len(truth)))(counts), counts.T, strict=True):
        rows = np.repeat(np.arange(len(truth)), column)
        more = {} if weight is None else {"sample_weight": weight[rows]}
        expected = answer(function, truth[rows], output[rows], **more)
        # A division by 0 gives scikit-learn a huge number or an error, and is undefined here.
        if expected is not None and not abs(expected) > 1e9:
            close(value, expected, 1e-9)


@pytest.mark.parametrize(("name", "task", "options"), CASES, ids=str)
@settings(max_examples=4)
@given(rng=rngs, weighted=st.booleans())
def test_a_function_equals_itself_on_every_resample(name, task, options, rng, weighted):
    (truth, output), function = draw(task, rng), partial(getattr(sk, name), **options)
    weight, bound = rng.random(N) + 0.1 if weighted else None, get_scorer(function)._bound
    scored = score_model(
        bound, Stored(output, "out"), EvalSet.read(truth, "y", weight), comparing=True
    )
    on_resamples(scored, lambda *a, **k: bound.sign * function(*a, **k), truth, output, weight, rng)


def test_every_kernel_has_a_case():
    tested = {getattr(sk, name) for name, *_ in CASES} | {sk.confusion_matrix}
    assert set(sklearn_kernels.KERNELS) <= tested


SLOW = ("mutual_info", "rand_score", "completeness", "homogeneity", "v_measure", "fowlkes")
SLOW += ("median", "max_error", "d2_", "explained", "deviance", "likelihood")


@pytest.mark.parametrize(
    "name", [n for n in sk.get_scorer_names() if not any(s in n for s in SLOW)]
)
def test_a_scorer_and_its_name_equal_it_on_every_resample(name):
    scorer, rng = sk.get_scorer(name), np.random.default_rng(0)
    model, truth = next(
        task
        for task in TASKS[::-1]
        if answer(scorer, task[0], X, task[1]) and (task[1].ndim == 1 or "samples" in name)
    )
    for scoring in (scorer, name):
        scored = score_model(
            get_scorer(scoring)._bound, Fitted(model, X), EvalSet.read(truth, "y", X=X)
        )
        on_resamples(scored, lambda y, rows: scorer(model, rows, y), truth, X, None, rng)


def test_a_kernel_that_disagrees_is_not_used(monkeypatch):
    y, pred, _ = two_classifiers()
    options = {"scoring": sk.jaccard_score, "n_resamples": 19, "per_class": False}
    monkeypatch.setitem(
        sklearn_kernels.KERNELS, sk.jaccard_score, sklearn_kernels.KERNELS[sk.f1_score]
    )
    estimate = evaluate_predictions(y, pred, **options)["jaccard_score"]
    assert estimate.score == sk.jaccard_score(y, pred)


def test_the_log_loss_of_text_labels_runs_on_a_kernel():
    truth = np.array(["no", "yes"])[np.arange(len(X)) % 2]
    model = LogisticRegression().fit(X, truth)
    # Only a kernel has the derivatives that the delta method needs.
    found = evaluate(model, X, truth, scoring=sk.get_scorer("neg_log_loss"), method="delta")
    close(found["neg_log_loss"].score, -sk.log_loss(truth, model.predict_proba(X)))
