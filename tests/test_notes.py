import ast

from skeval._evidence.diagnostics import _ROW_COUNTS
from skeval._notes import KINDS
from tests.helpers import ROOT


def test_every_note_in_the_source_has_a_kind_in_the_table():
    kinds = set(_ROW_COUNTS)
    for file in (ROOT / "skeval").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Note":
                names = ast.walk(node.args[0])
                kinds |= {each.value for each in names if isinstance(each, ast.Constant)}
    assert "information" in kinds
    assert kinds <= set(KINDS)
