"""One model's output beside the truth: what a kernel is prepared from."""

from dataclasses import dataclass, field
from functools import cached_property

from skeval._inference.resampled import safe_unit
from skeval._inputs.arrays import InputArray
from skeval._inputs.encoding import Encoded
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.suspicions import as_probabilities, checked_output
from skeval._notes import Notes
from skeval._typing import Data, Floats, Label, Response


@dataclass(frozen=True, eq=False)
class Predictions:
    """One model's output on some rows, with the truth. Lengths have been checked."""

    truth: InputArray
    output: InputArray
    given_weight: Floats | None = None
    queries: Encoded | None = None
    # The model's classes, which are also the columns of its scores.
    classes: tuple[Label, ...] | None = None
    # In a comparison, every model is averaged over the classes of the truth.
    comparing: bool = False
    notes: Notes = field(default_factory=list)
    # False where the truth is only a placeholder.
    has_truth: bool = True
    # The independent unit of each row, if that is not the row itself.
    groups: Encoded | None = None

    @classmethod
    def read(
        cls,
        response: Response,
        y_true: Data,
        output: InputArray,
        sample_weight: Data = None,
        groups: Data = None,
    ) -> "Predictions":
        eval_set = EvalSet.read(y_true, "y_true", sample_weight, groups, output=output)
        output = checked_output(response, eval_set.truth, output)
        if response == "probability":
            output = as_probabilities(output)
        return cls(eval_set.truth, output, eval_set.weight, eval_set.groups)

    @cached_property
    def weight(self) -> Floats | None:
        """The weights, brought near 1 where their products would overflow or vanish."""
        weight = self.given_weight
        return weight if weight is None or self.weight_unit == 1 else weight / self.weight_unit

    @cached_property
    def weight_unit(self) -> float:
        return 1.0 if self.given_weight is None else safe_unit(self.given_weight)

    def check_same_shape(self) -> None:
        if self.truth.shape != self.output.shape:
            raise ValueError(
                f"{self.truth.name} has shape {self.truth.shape} but {self.output.name} has shape "
                f"{self.output.shape}. This metric needs the same shape for both."
            )
