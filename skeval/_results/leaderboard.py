"""The result of ranking many models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from skeval._inference.significance import METHODS
from skeval._inputs.options import did_you_mean, listed
from skeval._results import methods_text, records, rounding, wording
from skeval._results.records import ConfidenceInterval, Estimate, Result, Settings, read_estimate
from skeval._results.report import Figure, Report, Strong, Table
from skeval._results.rounding import Style
from skeval._typing import Label

if TYPE_CHECKING:
    from skeval.plot import LeaderboardDisplay

_SLICES_ON_A_SCREEN = 20
_TRACKED = ("score", "low", "high", "rank", "tied_for_best")


@dataclass(frozen=True)
class Standing:
    """One model on one metric of a :class:`Leaderboard`.

    Attributes
    ----------
    name, metric : str
        The names of the model and of the metric.
    score, confidence_interval, standard_error
        As in an :class:`Estimate`.
    rank : int or None
        1 for the best score; equal scores share a rank. None where a slice has no score.
    rank_interval : pair of int
        The best and the worst rank that the data allow. Each model's holds on its own.
    tied_for_best : bool
        Whether the model could be the best, which is when its rank interval starts at 1.
    """

    name: str
    metric: str
    score: float
    confidence_interval: ConfidenceInterval
    standard_error: float
    rank: int | None
    rank_interval: tuple[int, int]
    tied_for_best: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Leaderboard(Result):
    """Many models on one test set. It iterates over their standings on the first metric.

    Attributes
    ----------
    method, confidence_level, n_resamples
        As they were asked for. The delta method draws scores for the ranks, not rows.
    n_samples, n_units : int
        The number of rows, and of independent rows or groups.
    warnings : tuple of str
        The warnings of the call.
    settings : Settings
        Everything else needed to repeat it, including the seed.
    """

    # By model, the best first, and then by metric.
    _standings: tuple[Standing, ...]
    _losses: tuple[str, ...]
    _slices: tuple[tuple[Label, "Leaderboard"], ...] = ()
    confidence_level: float
    # The first releases stored no method.
    method: str = "percentile"
    n_resamples: int
    n_samples: int
    n_units: int
    warnings: tuple[str, ...]
    settings: Settings
    # The lines of the report that are not warnings.
    _remarks: tuple[str, ...] = ()
    # The estimate behind each standing. A board that an earlier release stored has none.
    _estimates: tuple[Estimate, ...] = ()

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the metrics. The first decides the order."""
        return tuple(dict.fromkeys(each.metric for each in self._standings))

    @property
    def tied_for_best(self) -> tuple[str, ...]:
        """The models that could be the best on the first metric."""
        return tuple(each.name for each in self if each.tied_for_best)

    @property
    def slices(self) -> Mapping[Label, "Leaderboard"]:
        """With ``by``, the leaderboard of each slice. Nothing corrects across them."""
        return dict(self._slices)

    def __iter__(self) -> Iterator[Standing]:
        return iter(self._column(self.metrics[0]))

    def __len__(self) -> int:
        return len(self._standings) // len(self.metrics)

    def _column(self, metric: str) -> list[Standing]:
        return [each for each in self._standings if each.metric == metric]

    def get(self, name: str, metric: str | None = None) -> Standing:
        """Return one model's standing on a metric, by default the first."""
        if metric is None:
            metric = self.metrics[0]
        names = [each.name for each in self]
        for wanted, known in ((str(name), names), (metric, self.metrics)):
            if wanted not in known:
                hint = did_you_mean(wanted, known)
                raise KeyError(f"{wanted!r} is not on the board, which has {listed(known)}.{hint}")
        return self._column(metric)[names.index(str(name))]

    def plot(self, ax: Any = None) -> "LeaderboardDisplay":
        """Draw each model's score and interval, with a panel for each metric."""
        from skeval.plot import LeaderboardDisplay

        return LeaderboardDisplay(self).plot(ax)

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each model and metric, with unrounded numbers.

        Each slice adds columns, such as ``"score/north"`` and ``"tied_for_best/north"``.
        """
        shared = {"n_samples": self.n_samples, "warnings": self.warnings}
        rows = {(each.name, each.metric): _row(each) | shared for each in self._standings}
        for label, board in self._slices:
            for each in board._standings:
                own = _row(each)
                place = records.slice_name(label)
                rows[each.name, each.metric] |= {f"{name}/{place}": own[name] for name in _TRACKED}
        return records.data_frame(list(rows.values()))

    def to_dict(self) -> dict[str, Any]:
        """Return every field, fit for strict JSON. :meth:`from_dict` reads it back."""
        content = records.fields_of(self)
        return records.stamped("Leaderboard", {"standings": content.pop("_standings"), **content})

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a board from the ``to_dict`` output of this or any earlier release."""
        with records.reading("Leaderboard", stored) as content:
            content["_standings"] = tuple(map(_read, content["standings"]))
            content["_estimates"] = tuple(map(read_estimate, content.get("_estimates", ())))
            content["_losses"] = tuple(content["_losses"])
            content["_slices"] = records.read_slices(content, cls.from_dict)
            return records.build(cls, content)

    def methods_text(self) -> str:
        """Return a paragraph for a paper that says how this was computed."""
        rows = wording.test_set(self.n_samples, self.n_units, self.settings)
        method = methods_text.of_intervals(
            self.method, self.confidence_level, self.n_resamples, self.settings
        )
        return methods_text.paragraph(
            f"We ranked {len(self):,} models on {rows}.",
            f"{method} The models' ties and possible ranks came from {methods_text.STEP_DOWN}.",
            [methods_text.of_estimate(name, estimate) for name, estimate in self._named()],
            self.settings,
        )

    def _named(self) -> Iterator[tuple[str, Estimate]]:
        for standing, estimate in zip(self._standings, self._estimates, strict=False):
            yield f"the {standing.metric} of {standing.name}", estimate

    def _numbers(self) -> Iterator[tuple[Sequence[Any], Any]]:
        for label, board in ((None, self), *self._slices):
            for each in board._standings:
                row = _row(each)
                for name in _TRACKED:
                    yield (each.metric, each.name, label, name), row[name]

    def _report(self, style: Style) -> Report:
        level = rounding.percent(self.confidence_level)
        source = f"the {wording.of_intervals(self.method, self.settings)}"
        if METHODS[self.method].is_bootstrap:
            source += f", with {self.n_resamples:,} shared resamples"
        notes = [
            f"Brackets are {level} intervals, from {source}.",
            "Scores in bold, or starred, are tied for best: these data cannot rule those models "
            "out.",
            *wording.adjusted((name, each.adjustments) for name, each in self._named()),
        ]
        test_set = wording.test_set(self.n_samples, self.n_units, self.settings)
        title = f"{len(self):,} models on {test_set}"
        if not self._slices:
            columns = [
                (self._title(each, style), self._cells(each, style)) for each in self.metrics
            ]
            tables = [self._table(self.metrics[0], columns)]
            return Report(title, tables, [*notes, *self._remarks], self.warnings)
        shown = self._slices[:_SLICES_ON_A_SCREEN] if style.is_brief else self._slices
        tables = [self._table_by_slice(metric, shown, style) for metric in self.metrics]
        if len(shown) < len(self._slices):
            notes.append(
                f"{len(shown)} of {len(self._slices):,} slices are shown; exports have all."
            )
        title += f", ranked by {self._title(self.metrics[0], style)}"
        return Report(title, tables, [*notes, *self._remarks], self.warnings)

    def _title(self, metric: str, style: Style) -> str:
        return style.metric(metric, metric in self._losses)

    def _table(self, ranked_by: str, columns: Sequence[tuple[str, Mapping[str, str]]]) -> Table:
        """Lay out columns, each of which has a title and a cell for every model's name."""
        rows = []
        for each in self._column(ranked_by):
            scores = [cells[each.name] for _, cells in columns]
            could_rank = Figure("[{}, {}]".format(*each.rank_interval))
            rows.append([Figure(each.rank or ""), each.name, *scores, could_rank])
        return Table(["rank", "model", *(title for title, _ in columns), "could rank"], rows)

    def _table_by_slice(
        self, metric: str, slices: Sequence[tuple[Label, "Leaderboard"]], style: Style
    ) -> Table:
        columns = [
            (records.slice_name(label), board._cells(metric, style, self._digits(metric, style)))
            for label, board in slices
        ]
        overall = wording.place(None, self.settings.average)
        if len(self.metrics) > 1:
            overall = f"{self._title(metric, style)}, {overall}"
        return self._table(metric, [*columns, (overall, self._cells(metric, style))])

    def _digits(self, metric: str, style: Style) -> int:
        column = self._column(metric)
        return min(style.decimals(each.confidence_interval, each.score) for each in column)

    def _cells(self, metric: str, style: Style, digits: int | None = None) -> dict[str, str]:
        """Return each model's score with its interval or, if ``digits`` is given, without it."""
        has_interval = digits is None
        if digits is None:
            digits = self._digits(metric, style)
        cells: dict[str, str] = {}
        for each in self._column(metric):
            score, interval = style.score(
                each.score, each.confidence_interval, digits, metric in self._losses
            )
            text = f"{score} {interval}" if has_interval else score
            kind = Strong if each.tied_for_best else Figure
            cells[each.name] = kind(text) if score else "undefined"
        return cells


def _row(standing: Standing) -> dict[str, Any]:
    row = dict(vars(standing))
    row["low"], row["high"] = row.pop("confidence_interval")
    row["best_rank"], row["worst_rank"] = row.pop("rank_interval")
    return row


def _read(stored: Mapping[str, Any]) -> Standing:
    numbers = {name: float(stored[name]) for name in ("score", "standard_error")}
    interval = records.read_interval(stored["confidence_interval"])
    bounds = {"confidence_interval": interval, "rank_interval": tuple(stored["rank_interval"])}
    return records.build(Standing, {**stored, **numbers, **bounds})
