"""Validate a risk model on 700 patients from two hospitals, with no separate test set."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skeval import compare, evaluate
from skeval.metrics import threshold_at
from skeval.plot import CalibrationDisplay, DecisionCurveDisplay

# These simulated patients stand in for your own table. If your outcome is text, pass its positive
# class to each call below, as in pos_label="readmitted".
rng = np.random.default_rng(0)
patients = pd.DataFrame(
    {
        "age": rng.normal(65, 10, 700),
        "blood_pressure": rng.normal(135, 15, 700),
        "marker": rng.normal(0, 1, 700),
        "hospital": rng.choice(["city", "county"], 700),
    }
)
log_odds = -9 + 0.06 * patients["age"] + 0.03 * patients["blood_pressure"] + patients["marker"]
readmitted = rng.random(700) < expit(log_odds)


def risk_model(columns: list[str]) -> Pipeline:
    scaler = make_column_transformer((StandardScaler(), columns))
    return make_pipeline(scaler, LogisticRegression())


usual = risk_model(["age", "blood_pressure"])
with_marker = risk_model(["age", "blood_pressure", "marker"])

# How well does the model discriminate, and is it calibrated, at each hospital?
evaluation = evaluate(
    with_marker,
    patients,
    readmitted,
    scoring=["roc_auc", "calibration_slope", "observed_expected_ratio"],
    cv=5,
    by="hospital",
    per_class=False,
    random_state=0,
)
print(evaluation, end="\n\n")

# Does the new marker improve the predictions?
comparison = compare(
    with_marker,
    usual,
    patients,
    readmitted,
    names=("with marker", "usual"),
    scoring=["roc_auc", "net_benefit@20%"],
    cv=5,
    random_state=0,
)
print(comparison, end="\n\n")

# The plots and the threshold need each patient's risk from a model that did not see that patient.
folds = StratifiedKFold(5, shuffle=True, random_state=0)
risk = cross_val_predict(with_marker, patients, readmitted, cv=folds, method="predict_proba")
CalibrationDisplay.from_predictions(readmitted, risk).figure_.savefig("calibration.png")
DecisionCurveDisplay.from_predictions(readmitted, risk).figure_.savefig("decision_curve.png")
threshold = threshold_at(readmitted, risk, sensitivity=0.9)
print(
    f"To find 90% of the readmissions, flag every patient with a risk of {threshold:.1%} or more."
)
