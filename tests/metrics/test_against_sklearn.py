import numpy as np
import pytest
import sklearn.metrics as sk
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse

from skeval import metrics
from tests.helpers import close, noisy_labels, quiet, rngs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

sizes = st.integers(1, 40)
weightings = st.sampled_from(["none", "real", "some zero"])
ratios = st.sampled_from(
    [("precision_score", {}), ("recall_score", {}), ("f1_score", {})]
    + [("fbeta_score", {"beta": beta}) for beta in (0, 0.3, 2, np.inf)]
)
zero_divisions = st.sampled_from(["warn", 0, 1, np.nan])


def weights(rng, n, kind):
    if kind == "none":
        return None
    weight = rng.random(n) + 0.01
    weight[1:] *= rng.random(n - 1) < (0.7 if kind == "some zero" else 1)
    return weight


def agree(name, *inputs, **options):
    close(getattr(metrics, name)(*inputs, **options), getattr(sk, name)(*inputs, **options))


def some_labels(rng, n, n_classes):
    y = rng.integers(n_classes, size=n)
    guess = np.where(rng.random(n) < 0.5, y, rng.integers(n_classes, size=n))
    guess[0] = y[0]
    return y, guess


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", None])
@given(rngs, sizes, st.integers(2, 6), ratios, weightings, zero_divisions, st.booleans())
def test_multiclass_ratios(average, rng, n, n_classes, ratio, kind, zero_division, choose):
    labels = rng.permutation(n_classes + 1)[:3] if choose else None
    options = {"average": average, "labels": labels, "zero_division": zero_division, **ratio[1]}
    agree(ratio[0], *some_labels(rng, n, n_classes), sample_weight=weights(rng, n, kind), **options)


@given(rngs, sizes, ratios, weightings, zero_divisions, st.sampled_from(["no", "yes"]))
def test_binary_ratios(rng, n, ratio, kind, zero_division, pos_label):
    y, guess = np.array(["no", "yes"])[np.array(some_labels(rng, n, 2))]
    options = {"pos_label": pos_label, "zero_division": zero_division, **ratio[1]}
    agree(ratio[0], y, guess, sample_weight=weights(rng, n, kind), **options)


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", "samples", None])
@given(rngs, st.integers(2, 30), ratios, weightings, st.sampled_from([0, 1]), st.booleans())
def test_multilabel_ratios(average, rng, n, ratio, kind, zero_division, choose):
    y, guess = (rng.random((2, n, 4)) < 0.4).astype(int)
    options = {"average": average, "zero_division": zero_division, **ratio[1]}
    options |= {"labels": [2, 0] if choose else None, "sample_weight": weights(rng, n, kind)}
    agree(ratio[0], y, guess, **options)
    agree(ratio[0], sparse.csr_matrix(y), sparse.csr_matrix(guess), **options)
    agree("accuracy_score", y, guess, sample_weight=options["sample_weight"])


@pytest.mark.parametrize("name", ["accuracy_score", "balanced_accuracy_score", "matthews_corrcoef"])
@given(rngs, sizes, st.integers(2, 5), st.booleans())
def test_agreement(name, rng, n, n_classes, weighted):
    # Whole weights: with others, scikit-learn's Matthews coefficient of a constant is noise.
    weight = rng.integers(1, 5, size=n) if weighted else None
    agree(name, *some_labels(rng, n, n_classes), sample_weight=weight)


@given(rngs, sizes, weightings, st.sampled_from([None, "true", "pred", "all"]), st.booleans())
def test_confusion_matrix(rng, n, kind, normalize, choose):
    y, guess = some_labels(rng, n, 4)
    options = {"labels": [9, y[0]] if choose else None, "normalize": normalize}
    options["sample_weight"] = weights(rng, n, kind)
    agree("confusion_matrix", y, guess, **options)
    close(
        metrics.confusion_matrix(y, guess, rows="predicted", **options),
        sk.confusion_matrix(y, guess, **options).T,
    )


@given(rngs, st.integers(2, 40), weightings)
def test_specificity_is_the_recall_of_the_other_classes(rng, n, kind):
    y, guess = some_labels(rng, n, 4)
    options = {"sample_weight": weights(rng, n, kind), "zero_division": 0}
    each = [sk.recall_score(y != c, guess != c, **options) for c in np.union1d(y, guess)]
    close(metrics.specificity_score(y, guess, average=None, **options), each)
    close(metrics.specificity_score(y, guess, average="macro", **options), np.mean(each))


@given(rngs, st.integers(2, 60), weightings, st.integers(0, 3), st.sampled_from([0.05, 0.5, 1]))
def test_binary_areas(rng, n, kind, decimals, max_fpr):
    y, weight = rng.integers(2, size=n), weights(rng, n, kind)
    assume(len(set(y if weight is None else y[weight > 0])) == 2)
    scores = np.round(y + rng.normal(size=n), decimals)
    agree("roc_auc_score", y, scores, sample_weight=weight)
    agree("roc_auc_score", y, scores, sample_weight=weight, max_fpr=max_fpr)
    agree("average_precision_score", y, scores, sample_weight=weight)
    agree("average_precision_score", y, scores, sample_weight=weight, pos_label=0)


@pytest.mark.parametrize("average", ["macro", "weighted", "micro", None])
@given(rngs, st.integers(3, 5), st.sampled_from(["none", "real"]))
def test_multiclass_areas(average, rng, n_classes, kind):
    y = np.r_[np.arange(n_classes), rng.integers(n_classes, size=20)]
    votes = rng.integers(1, 4, size=(len(y), n_classes))
    chances = votes / votes.sum(axis=1, keepdims=True)
    options = {"average": average, "sample_weight": weights(rng, len(y), kind)}
    agree("roc_auc_score", y, chances, multi_class="ovr", **options)
    agree("average_precision_score", y, chances, **options)
    if average in ("macro", "weighted"):
        agree("roc_auc_score", y, chances, multi_class="ovo", average=average)


@pytest.mark.parametrize("average", ["macro", "weighted", "micro", "samples", None])
@given(rngs, st.sampled_from(["none", "real"]), st.sampled_from([None, 0.4]))
def test_multilabel_areas(average, rng, kind, max_fpr):
    y = rng.permuted(np.tile([1, 1, 0, 0], (8, 1)), axis=1)
    y[1] = 1 - y[0]
    scores = rng.integers(4, size=y.shape) / 2
    options = {"average": average, "sample_weight": weights(rng, len(y), kind)}
    agree("roc_auc_score", y, scores, max_fpr=max_fpr, **options)
    agree("average_precision_score", y, scores, **options)


@given(rngs, st.integers(2, 4), weightings)
def test_losses_of_probabilities(rng, n_classes, kind):
    y = np.r_[np.arange(n_classes), rng.integers(n_classes, size=20)]
    chances, weight = rng.dirichlet(np.ones(n_classes), len(y)), weights(rng, len(y), kind)
    chances[0] = np.eye(n_classes)[1]
    agree("log_loss", y, chances, sample_weight=weight)
    agree("log_loss", y == 1, chances[:, 1], sample_weight=weight)
    agree("brier_score_loss", y == 1, chances[:, 1], sample_weight=weight)
    each = [sk.brier_score_loss(y == c, chances[:, c], sample_weight=weight) for c in set(y)]
    expected = each[0] if n_classes == 2 else sum(each)
    close(metrics.brier_score_loss(y, chances, sample_weight=weight), expected)


@pytest.mark.parametrize(
    "name", ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2_score"]
)
@given(rngs, st.sampled_from([(20,), (20, 3)]), weightings, st.sampled_from([0, 1e6]))
def test_regression(name, rng, shape, kind, offset):
    y = offset + rng.normal(size=shape)
    agree(name, y, y + rng.normal(size=shape), sample_weight=weights(rng, 20, kind))


@pytest.mark.parametrize("guess", [[2, 2, 2], [2, 2, 3]])
def test_r2_of_a_constant(guess):
    agree("r2_score", [2, 2, 2], guess)


@given(rngs, st.sampled_from([None, 1, 3, 20]))
def test_ndcg(rng, k):
    grades, scores = rng.integers(4, size=(2, 5, 8))
    close(metrics.ndcg_at_k(grades, scores, k=k), sk.ndcg_score(grades, scores, k=k))


def test_many_classes_need_no_square_table():
    rng = np.random.default_rng(0)
    y = rng.integers(100_000, size=200_000)
    guess = noisy_labels(rng, y, 0.7)
    with quiet():
        agree("f1_score", y, guess, average="macro")
    with pytest.raises(ValueError, match="limit is 20,000"):
        metrics.confusion_matrix(y, guess)
