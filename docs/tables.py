"""The tables of the validation page, from the CSV files that the benchmarks write."""

from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parent / "results"
METHODS = ("skeval", "percentile", "BCa")


def _error_rates(part: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / "error_rates.csv").query("part == @part")


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _beside_scipy(part: str, title: str, form: str) -> str:
    rows = []
    for case, table in _error_rates(part).groupby("case", sort=False):
        table = table.set_index("method").loc[list(METHODS)]
        columns = ("one model missed", "difference missed", "power")
        cells = [" / ".join(f"{rate:.1f}" for rate in table[column]) for column in columns]
        rows.append([form.format(case), *cells, f"{table.width['skeval']:.2f}"])
    return _markdown([title, "One model: missed", "Difference: missed", "Power", "Width"], rows)


def by_rows() -> str:
    return _beside_scipy("real, by rows", "Rows", "{}")


def by_metric() -> str:
    return _beside_scipy("real, by metric", "Metric", "`{}`")


def gate() -> str:
    table = _error_rates("gate")
    rows = [
        ["False passes", *(f"{rate:.1f}" for rate in table.wrong)],
        ["Power", *(f"{rate:.1f}" for rate in table.power)],
    ]
    return _markdown(["Rows", *table.case], rows)


def designs() -> str:
    def line(title: str, rates: pd.Series) -> list[str]:
        return [title, str(len(rates)), f"{rates.mean():.1f}", f"{rates.max():.1f}"]

    folds = _error_rates("folds")
    order = _error_rates("order")
    is_short = order.case.str.startswith("200 rows")
    rows = [
        line("AUC and average precision with `cv=`: one model", folds["one model missed"]),
        line("The same: a difference", folds["difference missed"]),
        line("Undeclared time order, on 1,000 rows or more", order.wrong[~is_short]),
        line("The same, on 200 rows", order.wrong[is_short]),
        line("Any of many slices, between equal models", _error_rates("slices").wrong.dropna()),
        line("A search's corrected interval, on pure noise", _error_rates("noise").wrong),
        line("Rare classes, clusters, heavy tails and more", _error_rates("simulated").wrong),
    ]
    return _markdown(["Design", "Settings", "Wrong, on average", "At worst"], rows)


def worst() -> str:
    table = _error_rates("simulated").query("wrong > 9").sort_values("wrong", ascending=False)
    rows = [
        [row["case"], f"`{row['metric']}`", f"{row['wrong']:.1f}", f"{row['wrong and silent']:.1f}"]
        for _, row in table.iterrows()
    ]
    return _markdown(["Setting", "Metric", "Wrong", "Wrong with no warning"], rows)


def speed() -> str:
    rows = []
    for row in pd.read_csv(RESULTS / "speed.csv").itertuples():
        factor = max(row.ratio, 1 / row.ratio)
        words = "as fast" if row.ratio > 1 else {"s": "the time", "MB": "the memory"}[row.unit]
        ratio = f"{float(f'{factor:.2g}'):,g} times {words}"
        rows.append([row.work, f"{float(f'{row.skeval:.2g}'):g} {row.unit}", row.against, ratio])
    return _markdown(["Work", "skeval", "Against", "Ratio"], rows)


def search() -> str:
    runs = pd.read_csv(RESULTS / "search.csv")
    auc = runs.pivot_table(index=["budget", "split", "table"], columns="search", values="auc")
    rows = []
    for (budget, name), own in runs.groupby(["budget", "search"], sort=False):
        leads = (auc.loc[budget, name] - auc.loc[budget, "Optuna"]).agg(["mean", "sem"])
        lead = "" if name == "Optuna" else "{:+.4f} ± {:.4f}".format(*leads)
        figures = [f"{own.seconds.mean():.1f} s", f"{own.auc.mean():.4f}", lead]
        rows.append([f"{budget} s", name, *figures])
    return _markdown(["Budget", "Search", "Time taken", "Held-out AUC", "Lead over Optuna"], rows)
