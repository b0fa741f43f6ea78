"""One model's output beside the truth: what a kernel is prepared from."""

from dataclasses import dataclass, field

from skeval._inputs.arrays import InputArray
from skeval._inputs.encoding import Encoded
from skeval._inputs.eval_set import EvalSet
from skeval._typing import Data, Floats, Label
from skeval._warnings import Notes


@dataclass(frozen=True, eq=False)
class Predictions:
    """One model's output on some rows, with the truth. Lengths have been checked."""

    truth: InputArray
    output: InputArray
    weight: Floats | None = None
    queries: Encoded | None = None
    # The model's classes, which are also the columns of its scores.
    classes: tuple[Label, ...] | None = None
    # In a comparison, every model is averaged over the classes of the truth.
    comparing: bool = False
    notes: Notes = field(default_factory=list)

    @classmethod
    def read(
        cls, y_true: Data, output: InputArray, sample_weight: Data = None, groups: Data = None
    ) -> "Predictions":
        eval_set = EvalSet.read(y_true, "y_true", sample_weight, groups, output=output)
        return cls(eval_set.truth, output, eval_set.weight, eval_set.groups, notes=eval_set.notes)

    def check_same_shape(self) -> None:
        if self.truth.shape != self.output.shape:
            raise ValueError(
                f"{self.truth.name} has shape {self.truth.shape} but {self.output.name} has shape "
                f"{self.output.shape}. This metric needs the same shape for both."
            )
