"""Write a benchmark's rows to its CSV file, from which ``docs/tables.py`` takes the tables."""

from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parents[1] / "docs" / "results"


def save(name: str, rows: list[dict]) -> None:
    """Rows with a ``part`` replace only that part of the file."""
    table = pd.DataFrame(rows)
    print(table.to_string(index=False), flush=True)
    path = FOLDER / f"{name}.csv"
    if "part" in table and path.exists():
        earlier = pd.read_csv(path)
        table = pd.concat([earlier[~earlier["part"].isin(table["part"])], table])
    table.to_csv(path, index=False, float_format="%.6g")
