"""Report a search's work to scikit-learn's callbacks, in the versions that have them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

from skeval._scoring.scorer import routing_is_on
from skeval._typing import Data, Estimator

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


class CallbackSupportMixin:
    """Empty before scikit-learn 1.9."""


def with_callbacks(fit: _Fit) -> _Fit:
    return fit


if not TYPE_CHECKING:
    with suppress(ImportError):
        from sklearn.callback import CallbackSupportMixin, with_callbacks  # noqa: F401


@dataclass(frozen=True)
class Task:
    """A part of a search's work. Without callbacks it is empty, and costs workers nothing."""

    search: Estimator = None
    context: Any = None

    @classmethod
    def of(cls, search: Any, n_parts: int) -> Self:
        if not getattr(search, "_skl_callbacks", None):
            return cls()
        return cls(search, search._init_callback_context(max_subtasks=n_parts))

    def part(self, name: str, number: int | None = None, n_parts: int | None = 0) -> "Task":
        """Return a part of this task. Its own parts, if it has any, go by number."""
        if self.context is None:
            return self
        return Task(self.search, self.context.subcontext(name, number, n_parts, n_parts == 0))

    @contextmanager
    def running(
        self, X: Data = None, y: Data = None, weight: Data = None, model: Estimator = None
    ) -> Iterator[None]:
        if self.context is None:
            yield
            return
        metadata = None if weight is None or routing_is_on() else {"sample_weight": weight}
        told = {"estimator": self.search, "X": X, "y": y, "metadata": metadata}
        with nullcontext() if model is None else self.context.propagate_callback_context(model):
            self.context.call_on_fit_task_begin(**told)
            try:
                yield
            finally:
                self.context.call_on_fit_task_end(**told)
