"""The questions that are put to simulated test sets, by the tests and by the benchmarks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from tests.simulations import entry_points, trials
from tests.simulations import hard_populations as hard
from tests.simulations import populations as models
from tests.simulations.populations import Clusters, Population, Queries, Rows, Series
from tests.simulations.trials import COVERAGE, WARNED, WRONG, Case, single

RMSE, MSE, MAE = "neg_root_mean_squared_error", "neg_mean_squared_error", "neg_mean_absolute_error"


def on_rows(title: str, kind: models.Models, metric: str, n_rows: int) -> Case:
    return Case(f"{title}, {n_rows:,} rows", Population(kind, Rows(n_rows)), metric)


accuracy = partial(on_rows, "unlike errors", models.UNLIKE, "accuracy")
f1 = partial(on_rows, "5% positives", models.RARE_POSITIVES, "f1")
macro_f1 = partial(on_rows, "10 Zipf classes", models.ZIPF, "f1_macro")
same_shape = partial(on_rows, "10% positives", models.SAME_SHAPE)
crossing_auc = partial(on_rows, "crossing curves", models.CROSSING_AUC, "roc_auc")
crossing_ap = partial(on_rows, "crossing curves", models.CROSSING_AP, "average_precision")


def clustered(n_clusters: int, kind: models.Models = models.UNLIKE) -> Case:
    return Case(f"{n_clusters} clusters", Population(kind, Clusters(n_clusters)), "accuracy")


CLUSTERED_AUC = Case("50 clusters", Population(models.SAME_SHAPE_COMMON, Clusters(50)), "roc_auc")
SERIES = Case("1,000 rows in time order", Population(models.UNLIKE, Series(1000)), "accuracy")
QUERIES = Case(
    "50 queries", Population(models.RANKERS, Queries(50, models.LIST_LENGTH)), "mean_ndcg@10"
)
# Holm multiplies the smallest p by 45. That of 999 resamples, 0.002, could then never reject.
FAMILY = replace(
    on_rows("ten equal models", models.TEN_EQUAL, "accuracy", 500).using(n_resamples=1999),
    trial=trials.family,
).within(WRONG, 0, 6.5)


def bounded(
    case: Case, wrong: tuple[float, float], coverage: tuple[float, float] | None = None
) -> Case:
    case = replace(case, n_sets=4000).within(WRONG, *wrong)
    return case.within(COVERAGE, *coverage) if coverage else case


def one(case: Case, trial: Callable = single) -> Case:
    return replace(case, title=f"one model, {case.title}", trial=trial)


def covered(case: Case, trial: Callable = single) -> Case:
    """Ask for one model's interval, which must hold whether or not there is a warning."""
    return one(case, trial).within(WRONG, 0, 8)


def _mild() -> Iterator[Case]:
    for n_rows in (200, 1000):
        yield bounded(accuracy(n_rows), (2, 7), (93.5, 97.5))
        yield bounded(f1(n_rows), (3.5, 8), (91.5, 96))
        yield bounded(macro_f1(n_rows), (2.5, 7), (92.5, 97))
    for metric in ("roc_auc", "average_precision"):
        yield bounded(same_shape(metric, 1000), (3, 7.5), (92.5, 97))
    yield from (bounded(make(1000), (3, 8)) for make in (crossing_auc, crossing_ap))
    yield FAMILY


def _sound() -> Iterator[Case]:
    labels = Case("5 classes, 1,000 rows", hard.many_classes(5, 200, 0.8, False), "f1_macro")
    scores = on_rows("30% positives", models.SAME_SHAPE_COMMON, "roc_auc", 1000)
    errors = Case("normal errors, 1,000 rows", hard.normal_errors(1000), RMSE)
    cases = [errors, one(errors)]
    for case in (accuracy(1000), labels, scores):
        population = hard.sorted_by_class(case.population, case.metric)
        in_order = replace(case, title=f"{case.title}, sorted by class", population=population)
        cases += [in_order, covered(case)] + ([] if case.metric == "accuracy" else [case])
    return (case.within(WARNED, 0, 5) for case in [*cases, accuracy(1000)])


def _proportions() -> Iterator[Case]:
    recall = Case("0.98 on 50 positives", hard.detector(50, 0.98, 0.9, "recall"), "recall")
    yield covered(recall)
    yield covered(replace(recall, title=f"{recall.title}, per-class table"), trials.per_class)
    yield covered(Case("about one error", hard.detector(40, 0.985, 0.9975, "f1"), "f1"))
    yield covered(Case("0.96 on 20 rows", hard.detector(20, 0.95, 0.99, "precision"), "precision"))
    yield covered(f1(200))
    high = hard.many_classes(2, 150, 0.98, fixed=False)
    yield covered(Case("0.98, 300 weighted rows", hard.weighted(high, "accuracy"), "accuracy"))
    yield covered(Case("0.99, 30 clusters", hard.clusters("even", 30, 0.99), "accuracy"))
    margin = {"alternative": "greater", "null_difference": -0.02}
    for title, population in {
        "50 positives": hard.at_the_margin(50, 0.02),
        "200 positives": hard.at_the_margin(200, 0.02),
        "400 positives, 2% gained": hard.at_the_margin(400, 0.02, 0.02),
        "200 weighted positives": hard.weighted(hard.at_the_margin(200, 0.02), "recall"),
        "60 clusters of 5": hard.at_the_margin(300, 0.02, cluster=5),
    }.items():
        case = Case(f"not worse by 0.02, {title}", population, "recall", options=margin)
        yield case.within(WRONG, 0, 6.5)


def _classes() -> Iterator[Case]:
    for n_classes, fixed in product((100, 1000), (False, True)):
        title = f"{n_classes:,} classes of {'exactly' if fixed else 'about'} 50 rows"
        case = covered(Case(title, hard.many_classes(n_classes, 50, fixed=fixed), "f1_macro"))
        yield replace(case, n_sets=300 if n_classes > 100 else 2000)
    small = Case("50 classes of 20 rows", hard.many_classes(50, 20, fixed=False), "f1_macro")
    yield from (covered(replace(small, metric=m)) for m in ("f1_macro", "precision_macro"))
    yield one(Case("10 classes of 20 rows", hard.class_precisions(200, 10), "average_precision"))
    yield covered(Case("0.99, 4 classes of 30 rows", hard.many_classes(4, 30, 0.99), "f1_macro"))
    yield covered(macro_f1(200))
    yield macro_f1(50)


def _curves() -> Iterator[Case]:
    high = Case("0.99, 60 positives of 600", hard.near_perfect(600, 0.99), "roc_auc")
    yield covered(high)
    yield covered(replace(high, title=f"{high.title}, ROC band"), trials.band)
    yield covered(Case("0.995, 3 classes of 50 rows", hard.class_scores(150, 3, 0.995), "roc_auc"))
    yield covered(same_shape("roc_auc", 200))
    yield one(same_shape("average_precision", 1000))
    yield crossing_ap(200).using(alternative="less")


def _operating_points() -> Iterator[Case]:
    for metric in (
        *("sensitivity@specificity=95%", "specificity@sensitivity=90%", "ks"),
        *("precision@recall=80%", "recall@precision=80%"),
    ):
        case = Case("30% positives, 600 rows", hard.operating_point(600, metric), metric)
        yield from (case, covered(case))


def _unseen() -> Iterator[Case]:
    """The test sets that mislead here are those that happen to lack a harmful row."""
    high = Case("0.99, 60 positives of 600", hard.near_perfect(600, 0.99), "roc_auc")
    two = replace(high, title=f"tied set of two, {high.title}", trial=entry_points.tied_set)
    six = replace(
        two, title=f"tied set of six, {high.title}", population=hard.six_near_perfect(600, 0.99)
    )
    forest = hard.certain_errors(500, also_right=0.05)
    certain = Case("rare certain errors and certain hits, 500 rows", forest, "neg_log_loss")
    queries = Case("50 queries, few change", hard.lopsided_ranks(50), "mean_reciprocal_rank")
    broken = Case(
        "not worse by 0.02, 50 clusters that may break",
        hard.broken_groups(50, 0.02),
        "accuracy",
        options={"alternative": "greater", "null_difference": -0.02},
    )
    cases = [
        *(high, two, six),
        one(Case("lognormal prices, 200 rows", hard.prices(200), RMSE)),
        *(certain, one(certain)),
        queries,
        replace(
            queries,
            title=f"tied set of two, {queries.title}",
            trial=partial(entry_points.tied_set, named="reference"),
        ),
        Case("100 rows, 1% differ", hard.seldom_differ(100, 0.01, 0), "accuracy"),
        Case("300 rows, 1.5% differ", hard.seldom_differ(300, 0.012, 0.003), "accuracy"),
        broken,
    ]
    return (case.within(WRONG, 0, 8) for case in cases)


def _tails() -> Iterator[Case]:
    yield Case("lognormal prices, 200 rows", hard.prices(200), RMSE)
    yield one(Case("lognormal prices, 200 rows", hard.prices(200, power=1), MAE))
    yield Case("rare certain errors, 500 rows", hard.certain_errors(500), "neg_log_loss")
    weighted = hard.weighted(accuracy(500).population, "accuracy")
    yield Case("500 rows, lognormal weights", replace(weighted, lead=0.05), "accuracy")


def _time() -> Iterator[Case]:
    forecasts = Case("1,000 overlapping forecasts", hard.forecasts(1000), MSE)
    for case in (SERIES, forecasts):
        yield from (case, case.using(block_length=30), case.using(block_length="auto"))


def _clusters() -> Iterator[Case]:
    yield bounded(clustered(10, models.ALIKE), (2, 6.5), (93, 97))
    yield from (bounded(clustered(n), (2.5, 8.5), (91.5, 97)) for n in (30, 100))
    yield from (clustered(30).as_rows(), CLUSTERED_AUC, covered(CLUSTERED_AUC), QUERIES)
    for kind in ("Zipf", "lognormal", "one dominant"):
        yield Case(f"50 clusters, {kind} sizes", hard.clusters(kind, 50), "accuracy")
    yield covered(Case("50 clusters, Zipf sizes", hard.clusters("Zipf", 50), "accuracy"))


def _methods() -> Iterator[Case]:
    for method in ("shift", "permutation", "mcnemar"):
        yield accuracy(200).using(method=method)
    yield from (crossing_auc(1000).using(method=m) for m in ("shift", "permutation", "delong"))
    yield CLUSTERED_AUC.using(method="delong")
    yield f1(1000).using(stratify=True)


def _delta() -> Iterator[Case]:
    large = [
        macro_f1(10_000),
        crossing_auc(10_000),
        crossing_ap(10_000),
        Case("normal errors, 10,000 rows", hard.normal_errors(10_000), RMSE),
    ]
    small = [
        accuracy(200),
        f1(200),
        crossing_ap(1000),
        CLUSTERED_AUC,
        Case("50 clusters, Zipf sizes", hard.clusters("Zipf", 50), "accuracy"),
        Case("lognormal prices, 200 rows", hard.prices(200), RMSE),
        Case("0.99, 60 positives of 600", hard.near_perfect(600, 0.99), "roc_auc"),
    ]
    many = Case("100 classes of about 50 rows", hard.many_classes(100, 50, fixed=False), "f1_macro")
    recall = Case("0.98 on 50 positives", hard.detector(50, 0.98, 0.9, "recall"), "recall")
    cases = [*(each.within(WARNED, 0, 5) for each in large), *small, f1(1000).using(stratify=True)]
    cases += map(one, (large[0], large[2], small[3], small[5], small[6], many, recall))
    margin = {"alternative": "greater", "null_difference": -0.02}
    for n_rows in (200, 400):
        title, population = (
            f"not worse by 0.02, {n_rows} positives",
            hard.at_the_margin(n_rows, 0.02),
        )
        cases.append(Case(title, population, "recall", options=margin).within(WRONG, 0, 6.5))
    return (case.using(method="delta") for case in cases)


def _folds() -> Iterator[Case]:
    yield Case("`compare_cv` of 1-NN, 100 rows", hard.two_features(100), "accuracy", trials.folds)


def _entry_points() -> Iterator[Case]:
    return entry_points.cases()


SCENARIOS: dict[str, Callable[[], Iterator[Case]]] = {
    each.__name__[1:]: each
    for each in (
        *(_mild, _sound, _proportions, _classes, _curves, _unseen, _tails, _time, _clusters),
        *(_operating_points, _methods, _delta, _folds, _entry_points),
    )
}
