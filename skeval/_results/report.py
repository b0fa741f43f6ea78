"""One description of a report, written out as text, HTML, Markdown or LaTeX."""

import html
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Figure(str):
    """A number that skeval formatted. Any other string may be a user's, and is escaped."""


class Strong(Figure):
    """A figure to set in bold or, in plain text, with a star."""


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @property
    def is_numeric(self) -> list[bool]:
        columns = zip(*self.rows, strict=True)
        return [any(isinstance(cell, Figure) for cell in column) for column in columns]

    def cells(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        return [
            [
                bold.format(escape(cell)) if isinstance(cell, Strong) else escape(cell)
                for cell in row
            ]
            for row in (self.header, *self.rows)
        ]


class Report(NamedTuple):
    title: str
    tables: Sequence[Table]
    notes: Sequence[str]
    warnings: Sequence[str]

    @property
    def footer(self) -> list[str]:
        return [*self.notes, *(f"Warning: {text}" for text in self.warnings)]


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]+", " ", text)


def _padded(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    cells = table.cells(escape, bold)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if numeric else str.ljust for numeric in table.is_numeric]
    return [[pad(c, w) for pad, c, w in zip(pads, row, widths, strict=True)] for row in cells]


def as_text(report: Report) -> str:
    blocks = [one_line(report.title)]
    for table in report.tables:
        blocks.append(
            "\n".join(f"  {'  '.join(row)}".rstrip() for row in _padded(table, one_line, "* {}"))
        )
    return "\n\n".join([*blocks, "\n".join(map(one_line, report.footer))])


def _markdown(text: str) -> str:
    if isinstance(text, Figure):
        return text
    text = html.escape(one_line(text).strip(), quote=False)
    # An underscore inside a word is plain text already, and reads better left alone.
    text = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])|:(?=\w|//)", r"\\\g<0>", text)
    # GitHub finds an address even across an escape, but not across a comment.
    text = re.sub(r"(?i)(?<=www)\.", r"\\.", re.sub(r"@(?=[\w-]+\.[^\W\d])", "<!-- -->@", text))
    return re.sub(r"^(\d+(?=[.)] )|(?=[-+]))", r"\1\\", text)


def as_markdown(report: Report) -> str:
    blocks = [f"**{_markdown(report.title)}**"]
    for table in report.tables:
        header, *rows = _padded(table, _markdown, "**{}**")
        rule = [
            "-" * max(len(cell) - 1, 2) + ":-"[not numeric]
            for cell, numeric in zip(header, table.is_numeric, strict=True)
        ]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows)))
    return "\n\n".join([*blocks, *map(_markdown, report.footer)]) + "\n"


_LATEX = str.maketrans(
    {
        **{char: "\\" + char for char in "&%$#_{}"},
        # Bare, these would extend the line break before them, or join into ligatures.
        **{char: "{" + char + "}" for char in "[]*`"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r'\texttt{"}',
    }
)


def _latex(text: str) -> str:
    if isinstance(text, Figure):
        text = re.sub(r"(?<=\d),(?=\d)", "{,}", text.replace("inf", r"\infty"))
        text = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text)
        return "$" + text.replace(" [", r"\;[") + "$" if text else ""
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX))


def as_latex(report: Report, booktabs: bool = False, tables_only: bool = False) -> str:
    top, middle, bottom = (
        (r"\toprule", r"\midrule", r"\bottomrule") if booktabs else [r"\hline"] * 3
    )
    blocks = []
    for table in report.tables:
        header, *rows = (
            " & ".join(row) + r" \\" for row in table.cells(_latex, r"{{\boldmath{}}}")
        )
        columns = "".join("lr"[numeric] for numeric in table.is_numeric)
        lines = [header, middle, *rows, bottom, r"\end{tabular}"]
        blocks.append("\n".join([rf"\noindent\begin{{tabular}}{{{columns}}}", top, *lines]))
    if not tables_only:
        footer = "\\\\\n".join(map(_latex, report.footer))
        blocks.insert(0, r"\noindent " + _latex(report.title))
        blocks.append(r"\noindent{\footnotesize " + footer + r"\par}")
    return "\n\n\\smallskip\n".join(blocks) + "\n"


def as_html(report: Report) -> str:
    """Colours are inherited or translucent, so the page's theme, light or dark, applies."""

    def row(cells: Sequence[str], tag: str, is_numeric: Sequence[bool]) -> str:
        style = "padding:.25em .7em;border-bottom:1px solid #8885;text-align:"
        sides = ("right;white-space:nowrap" if numeric else "left" for numeric in is_numeric)
        parts = (
            f'<{tag} style="{style}{s}">{c}</{tag}>' for c, s in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    # These classes stop a notebook from reading the text between two dollar signs as maths.
    parts = ['<div class="skeval tex2jax_ignore mathjax_ignore" style="overflow-x:auto">']
    parts.append(f'<p style="margin:.4em 0"><strong>{html.escape(report.title)}</strong></p>')
    for table in report.tables:
        header, *rows = table.cells(html.escape, "<strong>{}</strong>")
        is_numeric = table.is_numeric
        parts.append(
            '<table style="border-collapse:collapse;margin:.6em 0;color:inherit;'
            f'font-variant-numeric:tabular-nums"><thead>{row(header, "th", is_numeric)}</thead>'
            f"<tbody>{''.join(row(cells, 'td', is_numeric) for cells in rows)}</tbody></table>"
        )
    parts += [f'<p style="margin:.3em 0">{html.escape(note)}</p>' for note in report.notes]
    parts += [
        '<p style="margin:.4em 0;padding:.2em .6em;border-left:3px solid #e69f00;'
        f'background:#e69f0022">Warning: {html.escape(text)}</p>'
        for text in report.warnings
    ]
    return "\n".join([*parts, "</div>"])


def as_page(report: Report) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head><meta charset="utf-8">'
        '<meta name="color-scheme" content="light dark">'
        f"<title>{html.escape(report.title)}</title></head>\n"
        '<body style="font-family:system-ui,sans-serif;margin:2em">\n'
        f"{as_html(report)}\n</body>\n</html>\n"
    )
