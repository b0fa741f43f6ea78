"""Input as users hold it gives the clean result or a clear error, at every entry point."""

import copy
import inspect

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV, KFold

import skeval
from skeval import metrics, plot
from tests.helpers import close, small_samples, two_classifiers

pytestmark = small_samples

N = 48
Y, PRED, OTHER = two_classifiers(N)
SCORE = (Y + np.random.default_rng(0).integers(6, size=N)) / 8
CLEAN = {
    "y": Y,
    "pred": PRED,
    "score": SCORE,
    "groups": np.arange(N) // 4,
    "weight": np.arange(N) % 3 + 1,
}
X = np.column_stack([SCORE, SCORE[::-1]])
SEEDED = {"n_resamples": 19, "random_state": 0}


class Reader(ClassifierMixin, BaseEstimator):
    """Takes its probability from a column of X, and any form of y."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, self.column], X[:, self.column]])

    def predict(self, X):
        return (X[:, self.column] > 0.4).astype(int)


A, B = Reader(0).fit(X, Y), Reader(1).fit(X, Y)


def required(takes):
    """Give a value to each option that has no default."""
    wanted = [name for name, each in list(takes.items())[2:] if each.default is each.empty]
    return {name: 2 if name == "beta" else 0.4 for name in wanted}


def metric_entry(name):
    function = getattr(metrics, name)
    takes = inspect.signature(function).parameters
    options = required(takes)
    if name == "threshold_at":
        return lambda y, score, groups: function(y, score, groups=groups, sensitivity=0.5)
    if "groups" in takes:
        return lambda y, score, groups: function(y, score, groups=groups, k=2, **options)
    if list(takes)[1] == "y_pred":
        return lambda y, pred, weight: function(y, pred, sample_weight=weight, **options)
    return lambda y, score, weight: function(y, score, sample_weight=weight, **options)


def numbers(result):
    if isinstance(result, skeval.Evaluation):
        return [[each.score, each.standard_error] for each in result.values()]
    return [result.score_a, result.difference, result.standard_error]


def searched(y, groups, weight):
    search = skeval.BootstrapSearchCV(Reader(), {"column": [0, 1]}, cv=2, **SEEDED)
    return search.fit(X, y, groups=groups, sample_weight=weight).corrected_score_


def drawn(constructor, *inputs, **options):
    (curve,) = constructor(*inputs, ax=Figure().subplots(), **options).curves.values()
    return curve


GRID = GridSearchCV(Reader(), {"column": [0, 1]}, cv=KFold(3)).fit(X, Y)
ENTRIES = {name: metric_entry(name) for name in metrics.__all__} | {
    "scorer": lambda y, weight: skeval.get_scorer("roc_auc")(A, X, y, sample_weight=weight),
    "multi": lambda y, groups: [
        *skeval.MultiScorer(["f1", "mean_hit@1"])(A, X, y, groups=groups).values()
    ],
    "compare": lambda y, groups, weight: numbers(
        skeval.compare(A, B, X, y, groups=groups, sample_weight=weight, **SEEDED)
    ),
    "compare labels": lambda y, pred: numbers(skeval.compare_predictions(y, pred, OTHER, **SEEDED)),
    "compare foreign": lambda y, pred: numbers(
        skeval.compare_predictions(y, pred, OTHER, scoring="jaccard", n_resamples=3, random_state=0)
    ),
    "comparator": lambda y, score, groups, weight: numbers(
        skeval.PairedBootstrapComparator("roc_auc", **SEEDED)
        .fit_predictions(y, [score, SCORE[::-1]], groups=groups, sample_weight=weight)
        .results_[0]
    ),
    "evaluate": lambda y, groups, weight: numbers(
        skeval.evaluate(A, X, y, groups=groups, sample_weight=weight, **SEEDED)
    ),
    "evaluate stored": lambda y, pred, score: numbers(
        skeval.evaluate_predictions(
            y, {"y_pred": pred, "y_score": score}, scoring=["f1", "lift"], **SEEDED
        )
    ),
    "roc": lambda y, score, groups, weight: drawn(
        plot.RocDisplay.from_predictions, y, score, groups=groups, sample_weight=weight, **SEEDED
    ),
    "precision-recall": lambda y, weight: drawn(
        plot.PrecisionRecallDisplay.from_estimator, A, X, y, sample_weight=weight, n_resamples=None
    ),
    "gain": lambda y, score, weight: drawn(
        plot.GainDisplay.from_predictions, y, score, sample_weight=weight, **SEEDED
    ),
    "lift": lambda y: drawn(plot.LiftDisplay.from_estimator, A, X, y, **SEEDED),
    "at k": lambda y, score, groups: drawn(
        plot.AtKDisplay.from_predictions, y, score, groups=groups
    ),
    "search": searched,
    "compare_cv": lambda y, groups: numbers(skeval.compare_cv(A, B, X, y, groups=groups, cv=2)),
    "compare_search": lambda y: numbers(skeval.compare_search(GRID, X, y)[0]),
}


def arguments(entry):
    return list(inspect.signature(ENTRIES[entry]).parameters)


def call(entry, **changed):
    return ENTRIES[entry](**{name: (CLEAN | changed)[name] for name in arguments(entry)})


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def whole(convert):
    """Apply a form to the inputs that hold whole numbers."""
    return lambda values: convert(values) if values.dtype.kind == "i" else values


FORMS = {
    "list": np.ndarray.tolist,
    "tuple": lambda values: tuple(values.tolist()),
    "column vector": lambda values: values[:, None],
    "read-only": read_only,
    "strided": lambda values: np.repeat(values, 2)[::2],
    "object": lambda values: values.astype(object),
    "big-endian": lambda values: values.astype(values.dtype.newbyteorder(">")),
    "pandas": lambda values: pd.Series(values, index=np.arange(N)[::-1]),
    "pandas frame": pd.DataFrame,
    "categorical": lambda values: pd.Series(values, dtype="category"),
    "nullable": lambda values: pd.Series(values).convert_dtypes(),
    "arrow-backed": lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
    "arrow": pa.array,
    "polars": pl.Series,
    "polars frame": pl.DataFrame,
    "float32": lambda values: values.astype(np.float32),
    "int8": whole(lambda values: values.astype(np.int8)),
    "uint64": whole(lambda values: values.astype(np.uint64)),
    "boolean": whole(lambda values: values.astype(bool) if values.max() == 1 else values),
}


@pytest.mark.parametrize("entry", ENTRIES)
def test_every_form_gives_the_clean_result(entry):
    expected = call(entry)
    for form, convert in FORMS.items():
        held = {name: convert(values) for name, values in CLEAN.items()}
        before = copy.deepcopy(held)
        tolerance = 1e-6 if (form, entry) == ("float32", "log_loss") else 1e-12
        close(call(entry, **held), expected, tolerance)
        close(call(entry, y=held["y"]), expected, tolerance)
        assert all(np.array_equal(held[name], before[name]) for name in held), form


@pytest.mark.parametrize("entry", [name for name in ENTRIES if "groups" in arguments(name)])
def test_group_ids_of_any_type(entry):
    codes = CLEAN["groups"]
    forms = [
        np.array([f"ü{code:02}" for code in codes]),
        pl.Series([f"{code:02}" for code in codes], dtype=pl.Categorical),
        [int(code) + 2**70 for code in codes],
        codes * 10**17 - 5,
        codes / 4,
        pd.to_datetime(codes, unit="D"),
        pd.MultiIndex.from_arrays([codes // 3, codes % 3]),
    ]
    for ids in forms:
        close(call(entry, groups=ids), call(entry))


@pytest.mark.parametrize("entry", [name for name in ENTRIES if "score" in arguments(name)])
def test_two_column_probabilities(entry):
    close(call(entry, score=np.column_stack([1 - SCORE, SCORE])), call(entry))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_small_integers_do_not_overflow(dtype):
    y, a, b = (each + np.iinfo(dtype).min for each in two_classifiers(9000, 256))
    expected = skeval.compare_predictions(y, a, b, **SEEDED)
    assert skeval.compare_predictions(*(v.astype(dtype) for v in (y, a, b)), **SEEDED) == expected


def test_huge_labels_stay_distinct():
    assert metrics.accuracy_score([2**63, 2**63 + 1, -1], [2**63, 2**63, -1]) == 2 / 3


def test_sparse_multilabel_input():
    y, a, b = np.random.default_rng(0).random((3, N, 4)) < 0.4
    options = {"scoring": ["f1_samples", "f1_macro", "accuracy", "jaccard_micro"], **SEEDED}
    expected = skeval.compare_predictions(y, a, b, **options)
    for wrap in (sparse.csr_matrix, sparse.coo_array):
        assert skeval.compare_predictions(*map(wrap, (y, a, b)), **options) == expected


def with_missing(values):
    for gap in (None, np.nan, pd.NA):
        yield [*values[:5].tolist(), gap, *values[6:].tolist()]
    yield pd.Series(values).convert_dtypes().mask(np.arange(N) == 5)
    yield pl.Series(values).scatter(5, None)
    yield np.ma.masked_array(values, np.arange(N) == 5)


@pytest.mark.parametrize("entry", ENTRIES)
def test_bad_input_names_its_cause(entry):
    for name in arguments(entry):
        values = CLEAN[name]
        bad = [(values[1:], "47"), (values[:0], "empty"), (5, "one entry for each row")]
        bad += [(each, "missing value.*position 5") for each in with_missing(values)]
        if name == "weight":
            bad += [(-values, "negative at position 0"), (0 * values, "zero for every row")]
        if name == "pred":
            bad += [(values.astype(str), "one encoding|one way|must hold numbers")]
        if name == "groups":
            bad += [(["1", *values[1:].tolist()], "cannot be ordered together")]
        for held, message in bad:
            with pytest.raises((ValueError, TypeError), match=message):
                call(entry, **{name: held})


@pytest.mark.parametrize(
    ("y", "pred"),
    [
        (["spam", "ham"], [1, 0]),
        (["spam", "ham"], ["Spam", "Ham"]),
        (["spam"], ["spam "]),
        (["spam", "ham"] * 2, ["yes", "no"] * 2),
        ([0, 1] * 2, [2, 3] * 2),
    ],
)
def test_different_encodings_are_refused(y, pred):
    for function in (metrics.accuracy_score, metrics.confusion_matrix, skeval.evaluate_predictions):
        with pytest.raises(ValueError, match=r"one encoding|one way|1 sample"):
            function(y, pred)


def test_all_wrong_is_not_a_different_encoding():
    assert metrics.accuracy_score([0, 0, 0], [1, 1, 1]) == metrics.accuracy_score(["a"], ["b"]) == 0


@pytest.mark.parametrize(("y", "pred"), [(["Spam", "ham"], ["spam", "ham"]), ([0, 1], [-1, 1])])
def test_a_half_shared_encoding_is_refused(y, pred):
    with pytest.raises(ValueError, match=r"one encoding|one way"):
        metrics.accuracy_score(y, pred)


@pytest.mark.parametrize("entry", [name for name in ENTRIES if len(arguments(name)) > 1])
def test_a_shuffled_index_is_refused(entry):
    other = arguments(entry)[1]
    shuffled = {"y": pd.Series(Y), other: pd.Series(CLEAN[other], index=np.arange(N)[::-1])}
    with pytest.raises(ValueError, match="same index labels in a different order"):
        call(entry, **shuffled)


ATOMS = st.sampled_from(
    [0, 1, 1, 0, 2, -1, 0.5, 0.25, True, "a", "b", None, np.inf, -np.inf, 1e150]
)


def columns(n):
    def of(atoms):
        return st.lists(atoms, min_size=n, max_size=n)

    bits = st.integers(0, 1)
    return st.one_of(
        of(bits),
        of(st.integers(0, 2)),
        of(st.sampled_from([0.0, 0.2, 0.7, 1.0])),
        of(st.sampled_from("ab")),
        of(ATOMS),
        of(st.lists(bits, min_size=2, max_size=2)),
        of(st.lists(bits | st.just(0.5), min_size=3, max_size=3)),
    )


ODD_OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "average": st.sampled_from(["macro", "micro", "weighted", "samples", None]),
        "labels": st.sampled_from([[0, 1], [2, 0, 1], ["b", "a"], [1], [1, 1], 3]),
        "pos_label": st.sampled_from([0, 1, "a", 7]),
        "k": st.sampled_from([1, 2, 10**30, 0, 1.5]),
        "max_fpr": st.just(0.5),
        "multi_class": st.just("ovo"),
        "empty": st.just("skip"),
        "ties": st.just("first"),
    },
)


def answer_or_own_error(function, *inputs, **options):
    """Return the result, or None if skeval itself refused with a full sentence."""
    try:
        return function(*inputs, **options)
    except (ValueError, TypeError) as error:
        frame = inspect.getinnerframes(error.__traceback__)[-1]
        assert "skeval" in frame.filename, error
        assert "raise" in frame.code_context[0], error
        return None


@settings(max_examples=400)
@given(st.data(), st.sampled_from(metrics.__all__), st.integers(1, 5), ODD_OPTIONS)
def test_any_metric_call_is_answered_in_any_row_order_or_refused(data, name, n, options):
    function = getattr(metrics, name)
    takes = inspect.signature(function).parameters
    options = {key: value for key, value in (required(takes) | options).items() if key in takes}
    inputs = [data.draw(columns(n)), data.draw(columns(n))]
    extra = {"groups" if "groups" in takes else "sample_weight": data.draw(st.none() | columns(n))}
    result = answer_or_own_error(function, *inputs, **extra, **options)
    if result is not None and "ties" not in options and options.get("average", "") is not None:
        extra = {key: value and value[::-1] for key, value in extra.items()}
        close(function(*(each[::-1] for each in inputs), **extra, **options), result, 1e-9)


OWN_NAMES = """accuracy f1 f1_macro recall_samples odds_ratio roc_auc roc_auc_ovo average_precision
    lift ndcg hit@1 mean_ndcg neg_log_loss r2 neg_mean_absolute_error"""


@settings(max_examples=300)
@given(
    st.data(),
    st.sampled_from(OWN_NAMES.split()),
    st.sampled_from(
        ["adjusted", "percentile", "shift", "permutation", "mcnemar", "delong", "evaluate"]
    ),
    st.sampled_from([None, None, "groups", "sample_weight", "stratify", "block_length"]),
    st.integers(1, 6),
)
def test_any_comparison_is_answered_or_refused(data, name, method, design, n):
    y, a = data.draw(columns(n)), data.draw(columns(n))
    b = data.draw(st.permutations(a) | columns(n))
    value = {"stratify": st.just(True), "block_length": st.just(2)}.get(design, columns(n))
    options = {"scoring": name, **SEEDED, **({design: data.draw(value)} if design else {})}
    if method == "evaluate":
        result = answer_or_own_error(skeval.evaluate_predictions, y, a, **options)
    else:
        result = answer_or_own_error(skeval.compare_predictions, y, a, b, method=method, **options)
        assert result is None or 0 <= result.pvalue <= 1
    if result is not None:
        assert str(type(result).from_dict(result.to_dict())) == str(result)
