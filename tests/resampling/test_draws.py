import numpy as np
import pytest
from scipy import sparse, stats

from skeval._resampling import draws
from skeval._resampling.design import Cells, arrange
from tests.helpers import close


def draw(kind, width=64, seed=0):
    return kind(np.random.default_rng(seed), 0, width)


@pytest.mark.parametrize("n", [5, 2047, 2048, 30_001])
def test_row_counts_are_multinomial(n):
    counts = np.hstack([draw(draws.Uniform(n), seed=seed) for seed in range(3 if n > 9999 else 30)])
    assert (counts.sum(axis=0) == n).all()
    seen = np.bincount(np.minimum(counts.ravel(), 4))
    chances = np.append(stats.binom.pmf(range(4), n, 1 / n), stats.binom.sf(3, n, 1 / n))
    assert stats.chisquare(seen, chances * seen.sum()).pvalue > 1e-3
    assert stats.chisquare(counts.sum(axis=1)).pvalue > 1e-3
    # Poisson counts alone would give the first half twice this variance.
    half = counts[: n // 2].sum(axis=0)
    assert half.var() == pytest.approx(stats.binom.var(n, n // 2 / n), rel=0.25)
    if n > 5:
        assert abs(np.corrcoef(counts[:, ::2].ravel(), counts[:, 1::2].ravel())[0, 1]) < 0.005


def test_the_table_and_its_escapes_add_up_to_poisson_exactly():
    table, pairs, rest = draws._pair_table(0.97)
    escapes = np.mean(table == draws._ESCAPE)
    chances = [np.mean(table == pair) for pair in pairs] + escapes * np.diff(rest, prepend=0)
    close(
        chances,
        stats.poisson.pmf(pairs.view(np.int16).reshape(-1, 2).astype(int), 0.97).prod(axis=1),
        1e-14,
    )


@pytest.mark.parametrize(
    ("sizes", "strata"),
    [
        ([1, 40, 3, 16, 17, 200], [0, 0, 0, 0, 0, 0]),
        ([1, 40, 3, 16, 17, 200, 5, 2], [0, 0, 1, 1, 2, 2, 3, 3]),
        ([3, 4, 5, 1], [1, 0, 1, 0]),
        # A pool that is large enough for the table, beside a cell and a small stratum.
        ([*[15] * 140, 900, 2, 3], [*[1] * 141, 0, 0]),
        # More large cells than one stratum among many may keep.
        ([*[20] * 15, *[2] * 40], [*[0] * 15, *np.arange(40) // 2 + 1]),
    ],
)
def test_each_stratum_is_one_multinomial_over_its_cells(sizes, strata):
    sizes, strata = np.array(sizes), np.array(strata)
    cell_of_unit, kind = arrange(Cells(np.arange(len(sizes)), sizes), strata)
    by_unit = np.hstack([draw(kind, width=2048, seed=seed) for seed in range(12)])
    in_cell = sparse.csr_array(np.arange(len(sizes))[:, None] == cell_of_unit, dtype=float)
    counts = in_cell @ by_unit
    totals = np.bincount(strata, sizes)[strata]
    is_mate = strata[:, None] == strata
    assert (is_mate.astype(float) @ counts == totals[:, None]).all()
    expected = np.diag(sizes) - is_mate * np.outer(sizes, sizes / totals)
    scale = np.sqrt(np.diag(expected))
    close((counts.mean(axis=1) - sizes) / scale, 0, 0.025)
    close((np.cov(counts) - expected) / np.outer(scale, scale), 0, 0.035)


def test_blocks_are_runs_that_wrap_around():
    counts = draw(draws.Blocks(10, 4), width=8)
    first = np.random.default_rng(0).integers(10, size=(3, 8))
    for column, starts in zip(counts.T, first.T, strict=True):
        rows = (starts[:, None] + np.arange(4)).ravel()[:10] % 10
        assert (column == np.bincount(rows, minlength=10)).all()
