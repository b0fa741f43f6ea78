"""Time single calls of metric functions, validation included: python -m benchmarks.functions"""

from functools import partial

import numpy as np
import pytrec_eval
import rapidstats
import scors
import sklearn.metrics

from benchmarks.timing import faster, header, in_turns, labels, scores
from skeval import metrics


def against_sklearn(work: str, name: str, data: tuple, target: float, **options: str) -> None:
    turns = 101 if len(data[0]) < 10_000 else 3
    calls = [partial(getattr(m, name), *data[:2], **options) for m in (metrics, sklearn.metrics)]
    np.testing.assert_allclose(calls[0](), calls[1]())
    faster(work, "scikit-learn", *in_turns(*calls, turns), target)


def against_compiled_auc() -> None:
    y, score, _ = scores(1_000_000)
    y = y == 1
    ours = partial(metrics.roc_auc_score, y, score)
    for name, auc in (("rapidstats", rapidstats.metrics.roc_auc), ("scors", scors.roc_auc)):
        faster("AUC, 1,000,000 rows", name, *in_turns(ours, partial(auc, y, score), 3), 1)


def against_trec_eval() -> None:
    y, score, _ = scores(1_000_000)
    queries = np.arange(len(y)) // 100
    judged, run = (
        {str(q): {f"d{i}": v for i, v in enumerate(row)} for q, row in enumerate(table.tolist())}
        for table in (y.reshape(-1, 100), score.reshape(-1, 100))
    )
    theirs = partial(pytrec_eval.RelevanceEvaluator(judged, {"P.10"}).evaluate, run)
    ours = partial(metrics.precision_at_k, y, score, k=10, groups=queries)
    np.testing.assert_allclose(ours(), np.mean([each["P_10"] for each in theirs().values()]))
    work = "Mean precision@10, 10,000 queries of 100"
    faster(work, "pytrec_eval", *in_turns(ours, theirs, 3), 2)


if __name__ == "__main__":
    header()
    for n_rows, f1_target, auc_target in ((1000, 10, 10), (1_000_000, 8, 5)):
        size = f"{n_rows:,} rows"
        against_sklearn(
            f"Macro-F1, {size}", "f1_score", labels(n_rows, 10), f1_target, average="macro"
        )
        against_sklearn(f"AUC, {size}", "roc_auc_score", scores(n_rows), auc_target)
    against_compiled_auc()
    against_trec_eval()
