"""Turn an evaluation log of four models, five tasks and five seeds into a table for a paper."""

import numpy as np
import pandas as pd

from skeval import align_scores, compare_predictions, leaderboard_predictions

# This simulated log stands in for your own, such as pd.read_json("log.jsonl", lines=True).
rng = np.random.default_rng(0)
skill = {"ours": 0.9, "ours, no pretraining": 0.6, "baseline, large": 0.8, "baseline, small": 0.2}
n_items = {"algebra": 200, "biology": 400, "history": 900, "law": 150, "poetry": 100}
parts = []
for task, size in n_items.items():
    difficulty = rng.normal(size=size)
    for model in skill:
        for seed in range(5):
            correct = skill[model] + rng.normal(size=size) > difficulty
            columns = {"model": model, "seed": seed, "task": task, "doc_id": range(size)}
            parts.append(pd.DataFrame({**columns, "correct": correct}))
log = pd.concat(parts)

scores, items = align_scores(
    log, model="model", item=["task", "doc_id"], score="correct", run="seed"
)
board = leaderboard_predictions(None, scores, by=items["task"], average="slices", random_state=0)
print(board, end="\n\n")

with open("table.tex", "w") as file:
    file.write(board.to_latex(percent=True, digits=1, booktabs=True))

# The text of the paper needs a p-value for its main claim.
names = ("ours", "baseline, large")
comparison = compare_predictions(
    None,
    scores["ours"],
    scores["baseline, large"],
    names=names,
    by=items["task"],
    average="slices",
    random_state=0,
)
print(comparison.get(*names))
