"""Type aliases shared by every layer."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

# Whatever holds a user's data: a list, an array, a sparse matrix, a pandas or polars object.
Data: TypeAlias = Any
Estimator: TypeAlias = Any
Label: TypeAlias = Any
# A float, or an array of them under average=None.
Score: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
# What a metric needs from a model. A scorer, a function of (estimator, X, y), needs all of it.
Response: TypeAlias = Literal["label", "value", "score", "probability", "ranking", "estimator"]
ResponseMethod: TypeAlias = Literal["predict", "predict_proba", "decision_function"]
