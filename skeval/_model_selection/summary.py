"""The report of a fitted search."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skeval._results import rounding
from skeval._results.report import Figure, Report, Table
from skeval._results.wording import interval_header

_MOST_TIED = 15


def candidate_names(candidates: Sequence[Mapping[str, Any]]) -> list[str]:
    """Name candidates by their parameters, with the index too where that is not enough."""

    def shown(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())

    names = [", ".join(f"{k}={shown(v)}" for k, v in c.items()) or "defaults" for c in candidates]
    counts = Counter(names)
    return [f"{name} (#{i})" if counts[name] > 1 else name for i, name in enumerate(names)]


def summarize(search: Any, confidence_level: float) -> Report:
    results = search.cv_results_
    names = candidate_names(results["params"])
    has_score = not np.isnan(search.corrected_score_)
    digits = rounding.decimals_for(search.corrected_interval_, search.corrected_score_)
    score = "undefined"
    if has_score:
        bounds = rounding.interval(search.corrected_interval_, digits)
        score = rounding.number(search.corrected_score_, digits)
        score += f", {interval_header(confidence_level)} {bounds}"
    flattering = rounding.number(search.best_score_, digits)
    head = [
        ["Best candidate:", names[search.best_index_]],
        ["Corrected score:", score],
        ["Best fold mean:", f"{flattering}, which flatters, as it is the best of many"],
    ]
    tied = sorted(search.tied_indices_.tolist(), key=results["rank_test_score"].__getitem__)
    rows = [
        [Figure(i), rounding.number(results["mean_test_score"][i], digits), names[i]]
        for i in tied[:_MOST_TIED]
    ]
    notes = [
        f"These {len(tied)} candidates are tied: the data cannot tell which is the best."
        if len(tied) > 1
        else "No other candidate is tied with the best."
    ]
    if len(tied) > _MOST_TIED:
        notes.append(f"The first {_MOST_TIED} are shown; tied_indices_ has them all.")
    if dropped := int(results["dropped"].sum()):
        notes.append(
            f"Racing dropped {dropped} of the candidates before the test for ties, so a close "
            "rival may be missing."
        )
    title = (
        f"Search on {search.scorer_.name} (candidates: {len(names):,}, folds: {search.n_splits_}, "
        f"fits: {search.n_fits_:,})"
    )
    tables = [Table(head[0], head[1:]), Table(["index", "fold mean", "candidate"], rows)]
    return Report(title, tables, notes, search.warnings_)
