"""Run the code of some pages, and write its output and figures into them.

    python docs/refresh.py [page.md ...]

What a Python block prints goes in the text block after it, and the figure that it leaves open goes
to the image after that. A comment such as <!-- table: speed --> gets that table from tables.py.
"""

import contextlib
import io
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import tables

DOCS = Path(__file__).parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
EXAMPLE = re.compile(
    r"^```python\n(?P<code>.*?)^```\n"
    r"(\n```text\n.*?^```\n)?"
    r"(?P<figure>\n!\[[^\]]*\]\((?P<image>[^)]*)\)\n)?",
    re.DOTALL | re.MULTILINE,
)
TABLE = re.compile(r"^(?P<comment><!-- table: (?P<name>\w+) -->\n)(\n(\|.*\n)+)?", re.MULTILINE)


def refreshed(page: Path, draws: bool) -> str:
    scope = {"__name__": "__main__"}

    def run(example: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example["code"], page.name, "exec"), scope)
        if len(plt.get_fignums()) != bool(example["image"]):
            raise ValueError(f"This code needs an image for its one figure:\n{example['code']}")
        if example["image"] and draws:
            plt.savefig(page.parent / example["image"], dpi=110, metadata={"Software": None})
        plt.close("all")
        output = f"\n```text\n{printed.getvalue()}```\n" if printed.getvalue() else ""
        return f"```python\n{example['code']}```\n{output}{example['figure'] or ''}"

    def fill(table: re.Match) -> str:
        return f"{table['comment']}\n{getattr(tables, table['name'])()}"

    return TABLE.sub(fill, EXAMPLE.sub(run, page.read_text()))


if __name__ == "__main__":
    plt.switch_backend("Agg")
    for page in [Path(name) for name in sys.argv[1:]] or PAGES:
        page.write_text(refreshed(page, draws=True))
