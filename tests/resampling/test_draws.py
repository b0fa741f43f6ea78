import numpy as np
import pytest
from scipy import stats

from skeval._resampling import draws, uniform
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
    table, pairs, rest = uniform._pair_table(10_000)
    escapes = np.mean(table == uniform._ESCAPE)
    chances = [np.mean(table == pair) for pair in pairs] + escapes * np.diff(rest, prepend=0)
    close(
        chances,
        stats.poisson.pmf(pairs.view(np.int16).reshape(-1, 2).astype(int), 0.97).prod(axis=1),
        1e-14,
    )


def test_small_and_large_cells_are_one_multinomial():
    sizes = np.array([1, 40, 3, 10, 11, 200])
    counts = draw(draws.Cells(sizes), width=40_000)
    assert (counts.sum(axis=0) == sizes.sum()).all()
    expected = stats.multinomial(sizes.sum(), sizes / sizes.sum())
    scale = np.sqrt(np.diag(expected.cov()))
    close((counts.mean(axis=1) - sizes) / scale, 0, 0.02)
    close((np.cov(counts) - expected.cov()) / np.outer(scale, scale), 0, 0.03)


def test_blocks_are_runs_that_wrap_around():
    counts = draw(draws.Blocks(10, 4), width=8)
    first = np.random.default_rng(0).integers(10, size=(3, 8))
    for column, starts in zip(counts.T, first.T, strict=True):
        rows = (starts[:, None] + np.arange(4)).ravel()[:10] % 10
        assert (column == np.bincount(rows, minlength=10)).all()


def test_strata_keep_their_sizes():
    members = [np.array([0, 2, 4]), np.array([1, 3])]
    counts = draw(draws.Strata(members, [draws.Uniform(3), draws.Cells(np.array([7, 2]))]))
    assert (counts[::2].sum(axis=0) == 3).all()
    assert (counts[1::2].sum(axis=0) == 9).all()
    assert counts.std(axis=1).all()
