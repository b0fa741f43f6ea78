"""Show progress on standard error: a tqdm bar where it is installed, plain lines otherwise."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

Advance: TypeAlias = Callable[[int], Any]


@contextmanager
def progress(verbose: int, label: str, total: int) -> Iterator[Advance]:
    """Yield a function that reports how many more steps are done."""
    if not verbose:
        yield lambda steps: None
        return
    try:
        from tqdm.auto import tqdm
    except ImportError:
        yield _plain_lines(label, total)
        return
    with tqdm(total=total, desc=label) as bar:
        yield bar.update


def _plain_lines(label: str, total: int) -> Advance:
    done = 0

    def advance(steps: int) -> None:
        nonlocal done
        before, done = done, done + steps
        if 10 * done // total > 10 * before // total:
            print(f"{label}: {done:,}/{total:,} ({done / total:.0%})", file=sys.stderr, flush=True)

    return advance
