"""The report of a fitted search."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skeval._results import methods_text, rounding
from skeval._results.records import Estimate
from skeval._results.report import Figure, Report, Table
from skeval._results.wording import interval_header, test_set
from skeval._search.candidates import FAMILY
from skeval._search.ensemble import ENSEMBLE
from skeval._search.racing import Race
from skeval._typing import Bools, Ints

_MOST_TIED = 15


def candidate_names(candidates: Sequence[Mapping[str, Any]]) -> list[str]:
    """Name candidates by their parameters, with the index too where that is not enough."""

    def shown(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())

    names = [", ".join(f"{k}={shown(v)}" for k, v in c.items()) or "as given" for c in candidates]
    counts = Counter(names)
    return [f"{name} (#{i})" if counts[name] > 1 else name for i, name in enumerate(names)]


def tuned_name(search: Any) -> str:
    return str(search._metric if search.multimetric_ else search.scorer_.name)


def winner_of(search: Any) -> int:
    """Return the candidate that the corrected score describes."""
    if search._winner is not None:
        return int(search._winner)
    return int(search.cv_results_[f"rank_test_{search._metric}"].argmin())


def methods_of(race: Race, n_candidates: int, best: Estimate) -> str:
    setup = race.setup
    plan = setup.plan
    settings = plan.settings(_splitter=setup.splitter)
    rows = test_set(plan.design.n_rows, plan.design.units.count, settings)
    level, n_resamples = plan.options.confidence_level, plan.options.n_resamples
    method = (
        f"{methods_text.of_intervals('adjusted', level, n_resamples, settings)} Each score is the "
        f"mean over the folds. The candidates' ties came from {methods_text.STEP_DOWN}. The "
        "corrected score is that of each resample's winner on the rows left out of it "
        "(Tsamardinos, Greasidou and Borboudakis, 2018)."
    )
    if any(fit.stages for fit in race.fits.values()):
        method += (
            " A booster's number of rounds was chosen on the first fold, and that choice was "
            "corrected for in the same way."
        )
    if members := race.candidates[-1].members:
        method += (
            f" The mean of the best {len(members)} was one more candidate, whose score also took "
            "the correction of the best single one."
        )
    if race.stops:
        method += " After each fold, candidates with little to gain over the leader were stopped."
    return methods_text.paragraph(
        f"We cross-validated {n_candidates:,} candidates on {rows}.",
        method,
        [methods_text.of_estimate("the winner, before that correction", best)],
        settings,
    )


def summarize(search: Any) -> Report:
    results = search.cv_results_
    names = candidate_names(results["params"])
    means = results[f"mean_test_{search._metric}"]
    ranks = results[f"rank_test_{search._metric}"]
    top = winner_of(search)
    chosen = getattr(search, "best_index_", None)
    digits = rounding.decimals_for(search.corrected_interval_, search.corrected_score_)
    score = "undefined"
    if not np.isnan(search.corrected_score_):
        bounds = rounding.interval(search.corrected_interval_, digits)
        score = rounding.number(search.corrected_score_, digits)
        score += f", {interval_header(search._confidence_level)} {bounds}"
    caveat = f"can be too high, because it was chosen from {len(names):,}"
    if len(names) == 1:
        caveat = "the only candidate"
    head = [
        ["Best candidate:", names[top]],
        ["Corrected score:", score],
        ["Its CV score:", f"{rounding.number(means[top], digits)} ({caveat})"],
    ]
    tied = sorted(search.tied_indices_.tolist(), key=ranks.__getitem__)
    rows = [[Figure(i), rounding.number(means[i], digits), names[i]] for i in tied[:_MOST_TIED]]
    notes = _verdicts(len(tied), len(search.undecided_indices_), results["failed"])
    if ranks[top] > 1:
        notes.append(
            "A tied candidate with a higher CV score was passed over, since its probabilities or "
            "labels were worse than those of the estimator as given."
        )
    n_candidates = search._n_candidates or len(names)
    if n_candidates < len(names):
        members = results["params"][-1][ENSEMBLE]
        if top == n_candidates:
            head[1:1] = [[f"Member {i}:", names[i]] for i in members]
        else:
            notes.append(f"The ensemble of the best {len(members)} was tried too, and did not win.")
    elif search.ensemble:
        notes.append("No ensemble was tried, as fewer than two candidates finished.")
    if search.max_time is not None:
        notes.append(
            f"In max_time={search.max_time:g} seconds, {n_candidates:,} of the candidates ran. "
            f"n_iter={n_candidates} gives them again."
        )
    if chosen not in (None, top):
        head.append(["Chosen by refit:", names[chosen]])
        notes.append(
            "The corrected score describes the best candidate, not the one that refit chose."
        )
    if search._block_length is not None:
        notes.append(f"The rows were resampled in blocks of {search._block_length}.")
    title = (
        f"Search on {tuned_name(search)} (candidates: {n_candidates:,}, "
        f"folds: {search.n_splits_}, fits: {search.n_fits_:,})"
    )
    tables = [Table(head[0], head[1:]), Table(["index", "CV score", "candidate"], rows)]
    if FAMILY in results:
        tables.insert(1, _families(search, digits))
    return Report(title, tables, [*notes, *search._remarks], search.warnings_)


def _families(search: Any, digits: int) -> Table:
    """Return a line for each family, the best first."""
    results = search.cv_results_
    means = results[f"mean_test_{search._metric}"]
    by_rank = np.argsort(results[f"rank_test_{search._metric}"], kind="stable")
    family_by_rank = results[FAMILY][by_rank]
    rows = []
    for family in dict.fromkeys(family_by_rank):
        own = by_rank[family_by_rank == family]
        best = rounding.number(means[own[0]], digits)
        rows.append([str(family), Figure(len(own)), best, _state(search, own)])
    return Table(["family", "candidates", "best CV score", "state"], rows)


def _state(search: Any, candidates: Ints) -> str:
    """Return the most hopeful state that any of these candidates ended in."""
    if np.isin(candidates, search.tied_indices_).any():
        return "tied for best"
    if np.isin(candidates, search.undecided_indices_).any():
        return "undecided"
    if search.cv_results_["failed"][candidates].all():
        return "failed"
    return "ruled out"


def _verdicts(n_tied: int, n_undecided: int, failed: Bools) -> list[str]:
    if n_tied > 1:
        notes = [f"These {n_tied} candidates are tied: the data cannot tell which is the best."]
    elif n_undecided:
        notes = ["No other candidate that finished is tied with the best."]
    else:
        notes = ["No other candidate is tied with the best."]
    if n_tied > _MOST_TIED:
        notes.append(f"The first {_MOST_TIED} are shown; tied_indices_ has them all.")
    if n_undecided:
        notes.append(
            f"Undecided: {n_undecided:,}, which were stopped early but could be the best. "
            "race=False tests them all."
        )
    if n_ruled_out := int((~failed).sum()) - n_tied - n_undecided:
        notes.append(f"Ruled out: {n_ruled_out:,}.")
    return notes
