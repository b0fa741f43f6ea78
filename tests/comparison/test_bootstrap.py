import numpy as np
import pytest
import sklearn.metrics as sk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from skeval import compare_predictions, evaluate_predictions, make_scorer
from skeval.exceptions import SkevalWarning, SmallSampleWarning, UndefinedMetricWarning
from tests.helpers import close, few_rows, rngs, small_samples, two_classifiers, two_rankers


def disagreeing(n, only_a, only_b):
    y, rows = np.arange(n) % 2, np.arange(n)
    return y, y ^ ((rows >= only_a) & (rows < only_a + only_b)), y ^ (rows < only_a)


@small_samples
@pytest.mark.parametrize(
    ("table", "limits"),
    [((40, 8, 3), [0.081061, 0.16045, 0.079389]), ((200, 30, 18), [0.047379, 0.094124, 0.046744])],
)
def test_worked_examples(table, limits):
    tests = [("shift", "greater"), ("shift", "two-sided"), ("percentile", "greater")]
    shared = {"scoring": "accuracy", "n_resamples": 400_000, "random_state": 0}
    for (method, side), limit in zip(tests, limits, strict=True):
        result = compare_predictions(
            *disagreeing(*table), method=method, alternative=side, **shared
        )
        assert abs(result.pvalue - limit) < 4 * np.sqrt(limit * (1 - limit) / 400_000)


@pytest.mark.parametrize("n_groups", [None, 40])
def test_the_formulas(n_groups):
    groups = n_groups and np.arange(400) % n_groups
    shared = {"scoring": "roc_auc", "groups": groups, "n_resamples": 999, "random_state": 0}
    result = compare_predictions(*two_rankers(), **shared)
    shift = compare_predictions(*two_rankers(), method="shift", **shared)
    d, resampled = result.difference, np.sort(result.distribution)
    tails = (
        np.array([(resampled <= 0).sum() + 1, ((abs(resampled - d) >= abs(d)).sum() + 1) / 2])
        / 1000
    )
    share = 0.025
    if n_groups:
        tails = stats.t.cdf(stats.norm.ppf(tails) * np.sqrt(39 / 40), 39)
        share = stats.norm.cdf(np.sqrt(40 / 39) * stats.t.ppf(share, 39))
    close([result.pvalue, shift.pvalue], 2 * tails)
    k = int(1000 * share)
    assert result.confidence_interval == (resampled[k - 1], resampled[-k])
    radius = np.sort(abs(resampled - d))[-int(2000 * share)]
    close(shift.confidence_interval, [d - radius, d + radius])
    close(result.standard_error, resampled.std(ddof=1))
    assert result.n_units == (n_groups or 400)


@small_samples
@settings(max_examples=200)
@given(
    rngs,
    st.sampled_from(["adjusted", "percentile", "shift", "permutation", "mcnemar", "delong"]),
    st.sampled_from(["two-sided", "greater", "less"]),
    st.sampled_from(["accuracy", "f1_macro", "roc_auc", "mean_ndcg@2", "precision@3"]),
    st.sampled_from(["rows", "groups", "blocks", "strata", "weights"]),
    st.sampled_from([0, 0, 0.1, -0.25]),
    st.sampled_from([0.5, 0.8, 0.9, 0.95]),
    st.sampled_from([9, 19, 99, 200]),
)
def test_p_agrees_with_the_interval_and_swapping_mirrors(
    rng, method, side, scoring, design, null, level, n_resamples
):
    y = rng.permutation(np.arange(20) < rng.integers(3, 11)).astype(int)
    a, b = y ^ (rng.random((2, 20)) < [[0.15], [0.35]])
    scoring = {"mcnemar": "accuracy", "delong": "roc_auc"}.get(method, scoring)
    if scoring.startswith("mean_"):
        design = "groups"
    elif method not in ("adjusted", "percentile", "shift") or (
        "@" in scoring and design in ("weights", "groups")
    ):
        design = "rows"
    null *= method not in ("permutation", "mcnemar")
    shared = {
        "rows": {"block_length": 1},
        "groups": {"groups": np.arange(20) % 7},
        "blocks": {"block_length": 3},
        "strata": {"stratify": True, "block_length": 1},
        "weights": {"sample_weight": rng.random(20)},
    }[design] | {"scoring": scoring, "method": method, "confidence_level": level}
    shared |= {"n_resamples": n_resamples, "random_state": 3}
    result = compare_predictions(y, a, b, alternative=side, null_difference=null, **shared)
    assert 0 < result.pvalue <= 1 or result.standard_error == 0
    if result.confidence_interval is not None:
        low, high = result.confidence_interval
        assert result.significant == (not low <= null <= high)
    other = {"greater": "less", "less": "greater"}.get(side, side)
    swapped = compare_predictions(
        y, b, a, names=("B", "A"), alternative=other, null_difference=-null, **shared
    )
    ours, theirs = swapped.to_dict(), result._mirrored().to_dict()
    unordered = {"warnings": None, "distribution": None}
    assert ours | unordered == theirs | unordered
    if result.distribution is not None:
        close(swapped.distribution, -result.distribution)


@pytest.mark.parametrize(
    "design",
    [{}, {"groups": np.arange(400) % 40}, {"block_length": 7}, {"stratify": True}],
    ids=["rows", "groups", "blocks", "strata"],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_fast_path_equals_sklearn_on_the_same_resamples(design, weighted):
    y, a, b = two_rankers()
    a, b = ({"y_pred": scores > 0.5, "y_score": scores} for scores in (a, b))
    scoring = ["f1", sk.get_scorer("f1"), "roc_auc", sk.roc_auc_score]
    weight = np.random.default_rng(0).random(400) if weighted else None
    with pytest.warns(SmallSampleWarning, match="No difference could be significant"):
        table = compare_predictions(
            y, a, b, scoring=scoring, sample_weight=weight, n_resamples=8, **design
        )
    for fast, slow in (table[:2], table[2:]):
        close(fast.distribution, slow.distribution)
        assert fast.distribution.std() > 0


@pytest.mark.parametrize("stratify", [False, True])
def test_drawing_cells_gives_the_distribution_of_drawing_rows(stratify):
    y, a, b = two_classifiers(600, 3)
    shared = {"stratify": stratify, "n_resamples": 4000, "random_state": 0}
    cells = compare_predictions(y, a, b, **shared)
    rows = compare_predictions(y, a, b, sample_weight=np.ones(600), **shared)
    assert not np.array_equal(cells.distribution, rows.distribution)
    assert stats.ks_2samp(cells.distribution, rows.distribution).pvalue > 0.001


def test_stratifying_fixes_the_class_counts():
    y = np.arange(200) < 60
    shared = {"scoring": "accuracy", "n_resamples": 99}
    assert compare_predictions(y, y * 0, y * 0 + 1, **shared).standard_error > 0.03
    assert compare_predictions(y, y * 0, y * 0 + 1, stratify=True, **shared).standard_error < 1e-15


def test_weights_add_their_own_variation():
    y, a, b = two_classifiers(2000)
    weight = np.random.default_rng(0).lognormal(size=2000)
    result = compare_predictions(y, a, b, scoring="accuracy", sample_weight=weight, random_state=0)
    residuals = weight * ((a == y) * 1.0 - (b == y) - result.difference)
    assert result.standard_error == pytest.approx(
        np.linalg.norm(residuals) / weight.sum(), rel=0.05
    )


@small_samples
def test_a_mean_over_queries_resamples_queries():
    rng = np.random.default_rng(0)
    y, a, b = rng.random((3, 50, 8))
    y = y < 0.3
    flat = [each.ravel() for each in (y, a, b)]
    shared = {"scoring": "mean_precision@3", "random_state": 0}
    result = compare_predictions(*flat, groups=np.arange(400) // 8, **shared)
    tops = [np.take_along_axis(y, np.argsort(-s)[:, :3], axis=1).mean(axis=1) for s in (a, b)]
    close(result.difference, np.mean(tops[0] - tops[1]))
    assert result.standard_error == pytest.approx(stats.sem(tops[0] - tops[1], ddof=0), rel=0.03)
    close(compare_predictions(y, a, b, **shared).distribution, result.distribution)


@pytest.mark.parametrize("method", ["adjusted", "percentile", "permutation", "mcnemar", "delong"])
def test_identical_models(method):
    y, a, _ = two_rankers() if method == "delong" else two_classifiers()
    scoring = "roc_auc" if method == "delong" else "accuracy"
    with pytest.warns(SkevalWarning, match="identical predictions"):
        result = compare_predictions(y, a, a.copy(), scoring=scoring, method=method)
    assert (result.difference, result.pvalue, result.significant) == (0, 1, False)
    if method == "adjusted":
        assert result.confidence_interval == pytest.approx((-0.0085, 0.0085), abs=0.0015)
    else:
        assert result.confidence_interval == (
            (0, 0) if method in ("percentile", "delong") else None
        )


def test_undefined_is_not_evidence():
    scores = np.arange(30.0)
    with pytest.raises(ValueError, match="undefined"):
        compare_predictions([0] * 30, scores, -scores, scoring="roc_auc")
    with pytest.warns(SmallSampleWarning), pytest.warns(UndefinedMetricWarning, match="resamples"):
        evaluate_predictions(scores > 28, scores, scoring="average_precision", random_state=0)
    options = {"scoring": "roc_auc", "random_state": 0}
    assert not compare_predictions(scores > 28, scores, -scores, **options).significant
    result = compare_predictions(scores > 28, scores, -scores, method="percentile", **options)
    assert result.n_undefined == np.isnan(result.distribution).sum()
    assert result.n_undefined / 9999 == pytest.approx((29 / 30) ** 30, abs=0.02)
    close(result.pvalue, 2 * (1 + result.n_undefined) / 10_000)
    assert (result.confidence_interval, result.standard_error) == ((-np.inf, np.inf), 0)


def test_a_stray_label_is_an_error_but_not_a_class():
    y, a, b = two_classifiers(300, 3)
    a[:30] = 7
    with pytest.warns(SkevalWarning, match="pred_a holds labels that y_true does not: 7"):
        result = compare_predictions(y, a, b)
    close(result.score_a, sk.f1_score(y, a, labels=[0, 1, 2], average="macro"))


@small_samples
def test_a_class_absent_from_a_resample_counts_only_if_listed():
    y = np.array([0] * 20 + [1] * 20 + [2])
    wrong = (y + 1) % 2
    assert set(compare_predictions(y, y, np.where(y < 2, wrong, 0)).distribution) == {1}
    fixed = make_scorer("f1_macro", labels=[0, 1, 2])
    assert set(compare_predictions(y, y, wrong, scoring=fixed).distribution) == {2 / 3, 1}


def a_narrow_lead():
    y, scores, _ = two_rankers(90)
    return y, scores, scores[::-1]


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (disagreeing(100, 4, 0), {"scoring": "accuracy"}, "disagree on only 4"),
        (disagreeing(30, 10, 1), {"scoring": "f1"}, "fewer than 20"),
        (a_narrow_lead(), {"scoring": "roc_auc"}, "fewer than 50"),
        (two_classifiers(), {"groups": np.arange(400) % 29}, "only 29 groups"),
        (two_classifiers(), {"groups": np.maximum(np.arange(400), 200)}, "count as 3"),
        (two_rankers(), {"scoring": "precision@10"}, "very little power"),
        (two_classifiers(), {"n_resamples": 19}, "smallest possible adjusted p is 0.1"),
    ],
)
def test_small_samples_warn_once_and_are_kept_on_the_result(inputs, options, message):
    with pytest.warns(SmallSampleWarning, match=message) as caught:
        result = compare_predictions(*inputs, **options)
    assert [each.filename for each in caught] == [__file__]
    assert str(caught[0].message) == "\n".join(result.warnings)


@few_rows
def test_a_bare_ranking_name_with_groups_is_refused():
    with pytest.raises(ValueError, match="mean_ndcg"):
        compare_predictions(
            *two_rankers(), scoring="ndcg", groups=np.arange(400) % 40, n_resamples=99
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [1] * 400}, "one group"),
        ({"groups": range(400), "stratify": True}, "cannot be combined"),
        ({"block_length": 5, "stratify": True}, "cannot be combined"),
        ({"block_length": 400}, "fewer than two blocks"),
        ({"scoring": "mean_hit@3"}, "no query ids"),
        ({"scoring": "hit@3", "sample_weight": [1] * 400}, "takes no sample_weight"),
        ({"scoring": ["f1", "roc_auc"]}, "both predictions and scores"),
        ({"method": "percentil"}, "Did you mean 'percentile'"),
        ({"alternative": "two_sided"}, "Did you mean 'two-sided'"),
        ({"confidence_level": 95}, "such as 0.95"),
        ({"n_resamples": 0}, "n_resamples must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": -1}, "random_state must be"),
        ({"names": ["a", "a"]}, "names must differ"),
        ({"method": "mcnemar"}, "only for skeval's accuracy.*'permutation'"),
        ({"method": "mcnemar", "scoring": "accuracy", "groups": range(400)}, "allow for groups"),
        ({"method": "permutation", "null_difference": 0.1}, "allow for null_difference"),
        ({"method": "permutation", "stratify": True}, "allow for stratify"),
        ({"method": "delong", "scoring": "roc_auc", "block_length": 2}, "allow for block_length"),
        ({"method": "delong", "scoring": make_scorer("roc_auc", max_fpr=0.1)}, "max_fpr"),
        (
            {
                "method": "permutation",
                "scoring": make_scorer(lambda t, s: 0, response_method="predict_proba"),
            },
            "different scales",
        ),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compare_predictions(*two_classifiers(), **options)


@pytest.mark.parametrize(
    "make", [int, np.random.RandomState, np.random.default_rng, lambda _: None]
)
def test_the_recorded_seed_repeats_the_result(make):
    result = compare_predictions(*two_classifiers(), random_state=make(5))
    assert compare_predictions(*two_classifiers(), random_state=result.settings.seed) == result
    assert compare_predictions(*two_classifiers(), random_state=6) != result


def test_non_inferiority_equivalence_and_size():
    inputs, shared = disagreeing(2000, 100, 100), {"scoring": "accuracy", "random_state": 0}
    error = np.sqrt(200) / 2000
    result = compare_predictions(*inputs, **shared)
    assert result.equivalent(1.9 * error)
    assert not result.equivalent(1.4 * error)
    assert result.required_size(0.01) == pytest.approx(
        2000 * (2.8016 * error / 0.01) ** 2, rel=0.05
    )
    with pytest.raises(ValueError, match="smallest difference that would matter"):
        result.required_size()
    margin = compare_predictions(*inputs, alternative="greater", null_difference=-0.02, **shared)
    assert "A is non-inferior to B (less than 0.02 worse), significant" in str(margin)
    with pytest.raises(ValueError, match="method='adjusted'"):
        compare_predictions(*inputs, method="mcnemar", **shared).equivalent(0.1)


def test_real_image_classifiers(data):
    rows = data("cifar10_predictions").table("predictions.csv")
    result = compare_predictions(
        rows.label, rows.resnet_basic_110, rows.vgg_15_BN_64, random_state=0
    )
    close(result.difference, 0.004548911562991531)
    close(result.confidence_interval, [-0.0004, 0.0096], 3e-4)


@small_samples
def test_real_clusters(data):
    cells = data("mitotic_figures")
    rows = cells.table("mitotic.csv")
    inputs = rows.truth, rows.scannerA_obs1, rows.microscope_obs1
    result = compare_predictions(*inputs, scoring="roc_auc", groups=rows.roi, random_state=0)
    expected = cells.expected("cluster_bootstrap_by_roi_microscope_obs1_scannerA_obs1")["se"][2]
    assert result.standard_error == pytest.approx(expected, rel=0.05)


def test_precision_on_few_predicted_rows_is_noted():
    y, row = np.arange(1000) < 300, np.arange(1000)
    with pytest.warns(SmallSampleWarning, match="class True is predicted for only 8 "):
        evaluate_predictions(y, row < 8, scoring="precision", method="delta")
    assert "added to an effective 8.0 rows" in repr(
        evaluate_predictions(y, row < 8, scoring="precision")
    )
    assert "rare" not in repr(compare_predictions(y, row < 8, row < 375, scoring="f1"))


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "recall"},
        {"scoring": make_scorer("recall_macro", labels=[True])},
        {"scoring": "accuracy", "sample_weight": np.arange(1000) < 500},
    ],
)
def test_only_the_disagreements_that_the_metric_counts_are_evidence(options):
    y, row = np.arange(1000) < 300, np.arange(1000)
    with pytest.warns(SmallSampleWarning, match="only 4 of the rows that"):
        compare_predictions(y, y | (row > 900), y & (row > 3), **options)


def test_only_the_groups_that_the_metric_counts_are_evidence():
    y, a, b = two_rankers()
    ids = np.arange(400) // 8
    skipping = make_scorer("mean_ndcg@3", empty="skip")
    with pytest.warns(SmallSampleWarning, match="leaves only 12 of the queries"):
        compare_predictions((ids < 12) & (np.arange(400) % 2), a, b, scoring=skipping, groups=ids)
    with pytest.warns(SmallSampleWarning, match="only 12 groups with weight"):
        compare_predictions(y, a, b, scoring="r2", groups=ids, sample_weight=ids < 12)


def test_queries_in_rows_are_widened_like_queries_in_groups():
    flat, options = two_rankers(), {"scoring": "mean_ndcg@5", "random_state": 0}
    with pytest.warns(SmallSampleWarning, match="only 10 groups"):
        in_rows = compare_predictions(*(each.reshape(10, 40) for each in flat), **options)
    with pytest.warns(SmallSampleWarning, match="only 10 groups"):
        in_groups = compare_predictions(*flat, groups=np.arange(400) // 40, **options)
    close(
        [in_rows.pvalue, *in_rows.confidence_interval],
        [in_groups.pvalue, *in_groups.confidence_interval],
    )
