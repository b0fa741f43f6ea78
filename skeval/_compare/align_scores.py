"""Line up an evaluation log for a comparison."""

from collections.abc import Hashable
from typing import Any, Literal

from skeval._evidence.models import Runs
from skeval._inputs.long_scores import read_long_scores
from skeval._notes import Notes, emit
from skeval._typing import Array, Data


def align_scores(
    table: Data,
    *,
    model: Hashable,
    item: Hashable | list[Any],
    score: Hashable,
    run: Hashable | None = None,
    sample: Hashable | None = None,
    missing: Literal["raise", "drop"] | float = "raise",
) -> tuple[dict[str, Any], dict[Any, Array]]:
    """Turn a table with a row for each model and item into scores that line up by item.

    The rows may be in any order. The models and the items come out sorted.

    Parameters
    ----------
    table : DataFrame, Arrow table or list of dicts
        The log, in pandas, polars or Arrow, or as records.
    model : str
        The column that names the model.
    item : str or list of str
        The column that identifies the item, or several that do so together.
    score : str
        The column of scores. A row may also hold a list of an item's samples.
    run : str, optional
        The column of the seed or run. Each model with several is then a :class:`Runs`.
    sample : str or True, optional
        The column that tells an item's samples apart, or True if there is none. Their number may
        differ between items. Repeated rows that neither this nor ``run`` explains are refused.
    missing : "raise", "drop" or float, default="raise"
        What to do about an item that some model lacks: refuse it, leave it out for every model,
        or give it this score. The last two warn with the count.

    Returns
    -------
    scores : dict
        Each model's scores, by its name.
    items : dict
        Each of the ``item`` columns, with a value for each item.

    See Also
    --------
    leaderboard_predictions : Takes these scores, with None as the truth.
    align_rankings : The same for ranked lists.

    Examples
    --------
    >>> from skeval import align_scores
    >>> log = {"model": ["b", "a", "a", "b"], "id": [1, 2, 1, 2], "correct": [0, 0, 1, 1]}
    >>> align_scores(log, model="model", item="id", score="correct")
    ({'a': array([1., 0.]), 'b': array([0., 1.])}, {'id': array([1, 2])})
    """
    notes: Notes = []
    columns = list(item) if isinstance(item, list | tuple) else [item]
    found = read_long_scores(table, model, columns, score, run, sample, missing, notes)
    emit(notes)
    scores = {name: Runs(runs) if len(runs) > 1 else runs[0] for name, runs in found.runs.items()}
    return scores, found.items
