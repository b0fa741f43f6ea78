"""Does a second marker improve a diagnosis, when each patient gave several samples?"""

import numpy as np

from skeval import compare_predictions, make_scorer

rng = np.random.default_rng(0)
patient = np.repeat(np.arange(150), 4)
is_ill = (rng.random(150) < 0.4)[patient]
diagnosis = np.where(is_ill, "ill", "well")
first, second = (is_ill + rng.normal(size=150)[patient] + rng.normal(0, 0.4, 600) for _ in range(2))
risks = first + second, first

auc, names = make_scorer("roc_auc", pos_label="ill"), ("both", "first marker")
result = compare_predictions(
    diagnosis, *risks, scoring=auc, names=names, groups=patient, random_state=0
)
check = compare_predictions(
    diagnosis, *risks, scoring=auc, names=names, groups=patient, method="delong"
)
print(result, check, sep="\n\n")
print(f"\nTo detect a gain of 0.03 would take {result.required_size(0.03)} patients.")
