"""The results of comparing models: one comparison, and a table of them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NoReturn, Self, overload

import numpy as np
from scipy import special

from skeval._inference.distribution import (
    NO_BOUNDS,
    Hypothesis,
    SamplingDistribution,
    TestResult,
    scale_of,
)
from skeval._inference.widening import UnseenUnit
from skeval._inputs import options
from skeval._inputs.options import did_you_mean, listed
from skeval._notes import Notes, blocks_gate, messages, remarks
from skeval._results import methods_text, records, wording
from skeval._results.gate import Gate, SliceRule, decide
from skeval._results.records import ConfidenceInterval, Estimate, Result, Settings, read_estimate
from skeval._results.report import Report
from skeval._results.rounding import Style
from skeval._scoring.bound_metric import BoundMetric
from skeval._typing import Floats, Label

if TYPE_CHECKING:
    from skeval.plot import ComparisonDisplay

NOT_A_CONDITION = (
    "A comparison is neither true nor false. Ask whether it is .significant, or whether it passes "
    ".gate(margin)."
)
_MIRRORED = {"two-sided": "two-sided", "greater": "less", "less": "greater"}
_NUMBERS = ("score_a", "score_b", "difference", "standard_error", "pvalue", "pvalue_adjusted")
_FLOATS = (*_NUMBERS, "_resamples_needed")
_INTERVALS = ("interval_a", "interval_b", "confidence_interval")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """Two models on one metric. Print it for a report. What a method lacks is None.

    Attributes
    ----------
    metric, name_a, name_b : str
        The names of the metric and of the models.
    score_a, score_b : float
        The scores on the whole test set. Greater is better, so losses are negated.
    interval_a, interval_b : ConfidenceInterval
        A two-sided interval for each score. They may overlap when the difference is clear.
    difference : float
        A's score minus B's.
    confidence_interval : ConfidenceInterval
        The interval of the difference, one-sided for a one-sided test. It has no correction for
        the other pairs of the call.
    standard_error : float
        The standard error of the difference.
    pvalue, pvalue_adjusted : float
        The p-value, alone and corrected for the other pairs of the call.
    significant : bool
        Whether ``pvalue_adjusted`` is at most ``1 - confidence_level``.
    method, alternative, confidence_level, null_difference
        The test, as it was asked for. Cross-validation has the method "corrected_t",
        :class:`Runs` "welch", and a gap between slices "unpaired".
    n_resamples, n_undefined : int
        How many resamples there were, and on how many the difference had no value.
    exact : bool
        Whether the p-value is exact: McNemar's, or that of a full enumeration of permutations.
    n_samples, n_units : int
        The number of rows, and of independent rows, groups or folds.
    distribution : ndarray
        The difference on each resample or fold, with NaN where it is undefined.
    warnings : tuple of str
        The warnings that concern this comparison.
    settings : Settings
        Everything else needed to repeat it, including the seed.
    slice : label or None
        The slice of ``by`` that this is about, or None for the whole test set. Where the metric is
        undefined on a slice, the numbers are NaN.
    wins, losses : int
        On how many rows, items or queries A does better than B, and B better than A.
    training_share : float
        For :class:`Runs`, the share of the variance that comes from training.
    """

    metric: str
    name_a: str
    name_b: str
    score_a: float
    score_b: float
    interval_a: ConfidenceInterval | None = None
    interval_b: ConfidenceInterval | None = None
    difference: float
    confidence_interval: ConfidenceInterval | None = None
    standard_error: float | None = None
    pvalue: float
    pvalue_adjusted: float
    significant: bool
    method: str
    alternative: str
    confidence_level: float
    null_difference: float
    n_resamples: int | None = None
    n_undefined: int | None = None
    exact: bool = False
    n_samples: int
    n_units: int
    distribution: Floats | None = None
    warnings: tuple[str, ...]
    settings: Settings
    slice: Label = None
    wins: int | None = None
    losses: int | None = None
    training_share: float | None = None
    # Every bound and p-value comes from this, for any hypothesis.
    _distribution: SamplingDistribution
    # The p-value and the interval before any adjustment.
    _unadjusted: tuple[float, ...] = ()
    # The two scores, if the method gives them intervals.
    _estimates: tuple[Estimate, ...] = ()
    # Set where the resamples were too few for any finding.
    _resamples_needed: float | None = None
    # "unsound" if a note blocks a gate. It is None in a result that was stored without it.
    _doubt: str | None = None
    # The direction of the metric before any negation, or None if nobody has declared one.
    _greater_is_better: bool | None = True
    # The metric's best value, where that is neither the highest nor the lowest.
    _ideal: float | None = None
    # The lines of the report that are not warnings.
    _remarks: tuple[str, ...] = ()

    def __bool__(self) -> NoReturn:
        raise TypeError(NOT_A_CONDITION)

    @property
    def adjustments(self) -> tuple[str, ...]:
        """What sets this test apart from the plain one, and by how much. It may be empty."""
        return self._distribution.adjustments(self._hypothesis())

    def methods_text(self) -> str:
        """Return a paragraph for a paper that says how this was computed."""
        return methods_text.of_comparisons([self])

    def equivalent(self, margin: float) -> bool:
        """Return whether the models are shown to be within ``margin`` of each other.

        Two one-sided tests must both reject at ``1 - confidence_level``, without a correction.
        """
        options.positive("margin", margin)
        sides = (
            self._against_margin("equivalent", "greater", -margin),
            self._against_margin("equivalent", "less", margin),
        )
        return all(self._hypothesis().rejects(side.pvalue) for side in sides)

    def gate(
        self,
        margin: float | Mapping[str, float] = 0.0,
        *,
        allow_warnings: bool = False,
        slices: SliceRule = "require",
    ) -> Gate:
        """Decide whether A is worse than B by less than ``margin``. See :class:`Gate`."""
        return decide([self], self.warnings, margin, allow_warnings, slices)

    def _against_margin(self, asker: str, alternative: str, null: float) -> TestResult:
        """Test by the same method, and without a correction."""
        self._error(asker)
        hypothesis = replace(
            self._hypothesis(), alternative=alternative, null=null, is_for_gate=True
        )
        return self._distribution.test(hypothesis)

    def required_size(self, difference: float | None = None, power: float = 0.8) -> int:
        """Return the size of a test set that would detect a true ``difference`` with ``power``.

        It counts groups if the comparison had ``groups`` or queries, and otherwise rows. The
        standard error is taken to shrink with the square root of their number. Without
        ``difference`` the observed one is used, which makes the answer as noisy as that is.
        """
        options.optional(options.finite)("difference", difference)
        options.probability("power", power)
        if self.method == "welch":
            raise ValueError(
                "required_size is for single models, since more rows do not shrink the variance of "
                "training. Compare one run of each."
            )
        if self.settings.unit == "folds":
            raise ValueError(
                "required_size is for a test set; more folds are not more data. Use compare on "
                "held-out rows."
            )
        error = self._error("required_size")
        excess = (self.difference if difference is None else difference) - self.null_difference
        side = {"two-sided": abs(excess), "greater": excess, "less": -excess}[self.alternative]
        if side <= self._hypothesis().tolerance:
            raise ValueError(
                f"No test set would show a difference of {excess + self.null_difference:g} with "
                f"alternative={self.alternative!r} and null_difference={self.null_difference:g}. "
                "Pass the smallest difference that would matter."
            )
        if not error > 0:
            raise ValueError(
                "The difference did not vary here, so there is no standard error to scale. "
                "Collect rows on which the models disagree."
            )
        n_errors = max(special.ndtri(power) - special.ndtri(self._hypothesis().share), 0)
        return max(2, math.ceil(self.n_units * (n_errors * error / side) ** 2))

    def _error(self, asker: str) -> float:
        if self.standard_error is None:
            raise ValueError(
                f"{asker} needs an interval, which method={self.method!r} does not give. Compare "
                "again with method='adjusted', the default."
            )
        return self.standard_error

    def _hypothesis(self) -> Hypothesis:
        scale = scale_of([self.score_a, self.score_b], self.interval_a, self.interval_b)
        return Hypothesis(self.alternative, self.confidence_level, self.null_difference, scale)

    def _mirrored(self) -> Self:
        bounds = self.confidence_interval
        return replace(
            self,
            name_a=self.name_b,
            name_b=self.name_a,
            score_a=self.score_b,
            score_b=self.score_a,
            interval_a=self.interval_b,
            interval_b=self.interval_a,
            difference=0.0 - self.difference,
            confidence_interval=bounds and ConfidenceInterval(0.0 - bounds.high, 0.0 - bounds.low),
            _distribution=self._distribution.mirrored(),
            _unadjusted=(*self._unadjusted[:1], *(0.0 - end for end in self._unadjusted[:0:-1])),
            _estimates=self._estimates[::-1],
            wins=self.losses,
            losses=self.wins,
            alternative=_MIRRORED[self.alternative],
            null_difference=0.0 - self.null_difference,
            distribution=None if self.distribution is None else 0.0 - self.distribution,
        )

    def plot(self, ax: Any = None) -> "ComparisonDisplay":
        """Draw the distribution of the difference, with zero and the interval marked."""
        from skeval.plot import ComparisonDisplay

        return ComparisonDisplay(self).plot(ax)

    def to_pandas(self) -> Any:
        """Return a DataFrame of one row, with unrounded numbers."""
        return records.data_frame([self._row()])

    def _row(self) -> dict[str, Any]:
        low, high = self.confidence_interval or (math.nan, math.nan)
        first = ("metric", "name_a", "name_b", "score_a", "score_b", "difference")
        last = ["standard_error", "pvalue", "pvalue_adjusted", "significant", "method", "n_samples"]
        last += ["alternative", "null_difference", "wins", "losses", "slice", "warnings"]
        row = {name: getattr(self, name) for name in first}
        row |= {"low": low, "high": high}
        return row | {name: getattr(self, name) for name in last}

    def _numbers(self) -> Iterator[tuple[Sequence[Any], Any]]:
        row = self._row()
        for name in (*_NUMBERS, "low", "high", "significant"):
            yield (self.metric, f"{self.name_a}_vs_{self.name_b}", self.slice, name), row[name]

    def to_dict(self) -> dict[str, Any]:
        """Return every field, fit for strict JSON. :meth:`from_dict` reads it back."""
        content = self.__getstate__() | {"adjustments": self.adjustments}
        return records.stamped("Comparison", {k: records.to_json(v) for k, v in content.items()})

    def __getstate__(self) -> dict[str, Any]:
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        del state["_distribution"]
        return state | _stored_fields(self._distribution)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restored = records.build(
            Comparison, state | {"_distribution": _rebuilt_distribution(state)}
        )
        vars(self).update(vars(restored))

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a result from the ``to_dict`` output of this or any earlier release."""
        with records.reading("Comparison", stored) as content:
            content |= {
                name: float(content[name]) for name in _FLOATS if content.get(name) is not None
            }
            content |= {name: records.read_interval(content[name]) for name in _INTERVALS}
            content["_unadjusted"] = tuple(map(float, content.get("_unadjusted", ())))
            content["_estimates"] = tuple(map(read_estimate, content.get("_estimates", ())))
            content["slice"] = records.read_label(content.get("slice"))
            if content["distribution"] is not None:
                content["distribution"] = np.array(list(map(float, content["distribution"])))
            content["_distribution"] = _rebuilt_distribution(content)
            return records.build(cls, content)

    def _report(self, style: Style) -> Report:
        return wording.of_one(self, style)


def assemble(
    metric: str,
    names: tuple[str, str],
    scores: tuple[float, float],
    tested: TestResult,
    *,
    pvalue_adjusted: float,
    notes: Notes,
    bound: BoundMetric | None,
    estimates: tuple[Estimate, ...] = (),
    **more: Any,
) -> Comparison:
    """Make a Comparison from a test, for every method."""
    difference, hypothesis = tested.distribution, tested.hypothesis
    if difference.resamples is not None:
        more["n_resamples"] = len(difference.resamples)
        more["n_undefined"] = difference.n_undefined
    if tested.interval is not None:
        more["standard_error"] = difference.standard_error
    if difference.before is not None:
        plain = replace(difference.before, method=difference.method, bounds=difference.bounds)
        more["_unadjusted"] = plain.test(hypothesis).pvalue, *plain.interval(hypothesis)
    if estimates:
        more["interval_a"], more["interval_b"] = (each.confidence_interval for each in estimates)
    return Comparison(
        metric=metric,
        name_a=names[0],
        name_b=names[1],
        score_a=scores[0],
        score_b=scores[1],
        difference=scores[0] - scores[1],
        confidence_interval=records.read_interval(tested.interval),
        pvalue=tested.pvalue,
        pvalue_adjusted=pvalue_adjusted,
        significant=hypothesis.rejects(pvalue_adjusted),
        method=difference.method,
        alternative=hypothesis.alternative,
        confidence_level=hypothesis.confidence_level,
        null_difference=hypothesis.null,
        exact=tested.is_exact,
        distribution=difference.resamples,
        training_share=difference.training_share,
        _distribution=replace(difference, before=None),
        _estimates=estimates,
        _doubt="unsound" if blocks_gate(notes) else "none",
        _greater_is_better=True if bound is None else bound.greater_is_better,
        _ideal=None if bound is None else bound.ideal,
        **records.lines_of(notes),
        **more,
    )


def _stored_fields(distribution: SamplingDistribution) -> dict[str, Any]:
    """Return what the comparison's other fields do not hold already."""
    return {
        "_unseen_unit": distribution.unseen_unit.sizes,
        "_unseen_reason": distribution.unseen_unit.reason,
        "_row_share": float(distribution.unseen_row),
        "_n_groups": distribution.n_groups and float(distribution.n_groups),
        "_degrees_of_freedom": distribution.degrees_of_freedom,
        "_bias": float(distribution.bias),
        "_bounds": tuple(map(float, distribution.bounds)),
        "_skips_undefined": distribution.skips_undefined,
        "_applied": distribution.applied,
    }


def _rebuilt_distribution(stored: Mapping[str, Any]) -> SamplingDistribution:
    """The defaults stand in for what earlier releases did not store."""
    settings = stored["settings"]
    is_of_folds = settings.unit == "folds"
    n_groups = stored["n_units"] if settings.unit == "groups" else None
    degrees = stored["n_units"] - 1 if is_of_folds else None
    low, high = map(float, stored.get("_bounds", NO_BOUNDS))
    sizes: Any = map(float, stored.get("_unseen_unit", ()))
    return SamplingDistribution(
        value=stored["difference"],
        standard_error=math.nan if stored["standard_error"] is None else stored["standard_error"],
        resamples=None if is_of_folds else stored["distribution"],
        method=stored["method"],
        is_plain=settings._is_plain,
        n_groups=stored.get("_n_groups", settings.effective_groups or n_groups),
        degrees_of_freedom=stored.get("_degrees_of_freedom") or degrees,
        bias=float(stored.get("_bias", 0.0)),
        unseen_unit=UnseenUnit(*sizes, reason=stored.get("_unseen_reason", "")),  # type: ignore[misc]
        unseen_row=stored.get("_row_share", 0.0),
        skips_undefined=stored.get("_skips_undefined", False),
        bounds=(low, high),
        applied=tuple(stored.get("_applied", ())),
    )


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonTable(Result, Sequence[Comparison]):
    """A sequence of :class:`Comparison`, by metric and then by pair. Print it for a report.

    Any slices follow the rows of the whole test set. ``table["f1"]`` is that metric's only row.

    Attributes
    ----------
    comparisons : tuple of Comparison
        The rows of the table.
    """

    comparisons: tuple[Comparison, ...]
    _merged_warnings: tuple[str, ...] | None = field(default=None, kw_only=True)
    _merged_remarks: tuple[str, ...] | None = field(default=None, kw_only=True)
    # A table that an earlier release stored may know its models by further names.
    _aliases: tuple[tuple[str, str], ...] = field(default=(), kw_only=True)

    def __bool__(self) -> NoReturn:
        raise TypeError(NOT_A_CONDITION)

    def __len__(self) -> int:
        return len(self.comparisons)

    @overload
    def __getitem__(self, index: int | str) -> Comparison: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | str | slice) -> Comparison | Self:
        if isinstance(index, str):
            if len(found := [each for each in self if each.metric == index]) != 1:
                metrics = listed(dict.fromkeys(each.metric for each in self))
                raise KeyError(
                    f"{index!r} is the metric of {len(found)} rows, not of one. The table has "
                    f"{metrics}; pick a pair or a slice with get."
                )
            return found[0]
        if isinstance(index, slice):
            return type(self)(self.comparisons[index])
        return self.comparisons[index]

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings of all the comparisons, with a line for each kind."""
        if self._merged_warnings is not None:
            return self._merged_warnings
        return tuple(dict.fromkeys(text for each in self for text in each.warnings))

    @property
    def _remarks(self) -> tuple[str, ...]:
        if self._merged_remarks is not None:
            return self._merged_remarks
        return tuple(dict.fromkeys(text for each in self for text in each._remarks))

    @property
    def settings(self) -> Settings:
        """How the table was computed."""
        return self[0].settings

    def get(
        self, name_a: str, name_b: str, metric: str | None = None, slice: Label = None
    ) -> Comparison:
        """Return the comparison of ``name_a`` with ``name_b``, mirrored if it is held reversed.

        ``metric`` is needed when the table has several. Without ``slice``, it is of all rows.
        """
        metrics = list(dict.fromkeys(each.metric for each in self))
        if metric is None and len(metrics) > 1:
            raise ValueError(f"The table has the metrics {listed(metrics)}. Pass one as metric=.")
        name_a, name_b = (dict(self._aliases).get(str(n), str(n)) for n in (name_a, name_b))
        place = records.slice_name(slice)
        rows = [each for each in self if each.slice == slice] or [
            each
            for each in self
            if each.slice is not None and records.slice_name(each.slice) == place
        ]
        if self.comparisons and not rows:
            slices = listed(dict.fromkeys(each.slice for each in self))
            raise KeyError(f"{slice!r} is not a slice of the table, which has {slices}.")
        for each in rows:
            if metric in (None, each.metric) and {each.name_a, each.name_b} == {name_a, name_b}:
                return each if each.name_a == name_a else each._mirrored()
        models = list(dict.fromkeys(name for each in self for name in (each.name_a, each.name_b)))
        for name, known in ((name_a, models), (name_b, models), (metric, metrics)):
            if name is not None and name not in known:
                hint = did_you_mean(name, known)
                raise KeyError(f"{name!r} is not in the table, which has {listed(known)}.{hint}")
        raise KeyError(f"{name_a!r} was not compared with {name_b!r}. Was there a baseline?")

    def gate(
        self,
        margin: float | Mapping[str, float] = 0.0,
        *,
        allow_warnings: bool = False,
        slices: SliceRule = "require",
    ) -> Gate:
        """Decide whether A is worse than B by less than ``margin`` on every row.

        ``margin`` is one number, or a dict by metric. With ``slices="veto"``, only the whole test
        set must pass, and a slice can only fail the gate. See :class:`Gate`.
        """
        return decide(self.comparisons, self.warnings, margin, allow_warnings, slices)

    def methods_text(self) -> str:
        """Return a paragraph for a paper that says how this was computed."""
        return methods_text.of_comparisons(self.comparisons) if self.comparisons else ""

    def _numbers(self) -> Iterator[tuple[Sequence[Any], Any]]:
        return (number for each in self for number in each._numbers())

    def plot(self, ax: Any = None) -> "ComparisonDisplay":
        """Draw a forest plot of the differences, with a panel for each metric."""
        from skeval.plot import ComparisonDisplay

        return ComparisonDisplay(self).plot(ax)

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each comparison, with unrounded numbers."""
        return records.data_frame([each._row() for each in self])

    def to_dict(self) -> dict[str, Any]:
        """Return the whole table, fit for strict JSON. :meth:`from_dict` reads it back."""
        content = {
            "settings": records.to_json(self.settings) if self.comparisons else None,
            "warnings": list(self.warnings),
            "_remarks": list(self._remarks),
            "aliases": dict(self._aliases),
            "comparisons": [each.to_dict() for each in self],
        }
        return records.stamped("ComparisonTable", content)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a table from the ``to_dict`` output of this or any earlier release."""
        with records.reading("ComparisonTable", stored) as content:
            return cls(
                tuple(map(Comparison.from_dict, content["comparisons"])),
                _merged_warnings=content["warnings"],
                _merged_remarks=content["_remarks"],
                _aliases=tuple(content.get("aliases", {}).items()),
            )

    def _report(self, style: Style) -> Report:
        if not self.comparisons:
            return Report("No comparisons", [], [], [])
        return wording.of_many(self.comparisons, self.warnings, self._remarks, style)


def table_with(comparisons: Iterable[Comparison], notes: Notes) -> ComparisonTable:
    """Return a table whose report has one line for each kind of note among its rows."""
    return ComparisonTable(
        tuple(comparisons), _merged_warnings=messages(notes), _merged_remarks=remarks(notes)
    )
