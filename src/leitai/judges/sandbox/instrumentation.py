"""AST rewriting that makes a test case call its `Guard` at each call and comparison.

Nothing is run here. The generated code spells the names of the guard's methods.
"""

import ast
import builtins
import sys
from collections import defaultdict
from typing import Final

from leitai.judges.sandbox.harness.guard import GUARD_NAME, InstrumentedCase

# `super` cannot be renamed, because the compiler recognizes it by name.
_BUILTINS: Final = {name for name in vars(builtins) if not name.startswith("_")} - {"super"}


def instrument_test(module: ast.Module, entry_point: str | None) -> InstrumentedCase:
    """Return the case that the sandbox runs for the test `module`, which is modified in place."""
    nodes = list(ast.walk(module))
    imports = _collect_stdlib_imports(nodes)
    used_names = {node.id for node in nodes if isinstance(node, ast.Name)}
    attribute_nodes = [node for node in nodes if isinstance(node, ast.Attribute)]
    attribute_names = {node.attr for node in attribute_nodes}
    patched_names = {node.attr for node in attribute_nodes if not isinstance(node.ctx, ast.Load)}
    patched_names |= {
        str(node.value).rpartition(".")[2] for node in nodes if isinstance(node, ast.Constant)
    }
    imported_names = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    free_names = (
        used_names
        - _collect_bound_names(nodes)
        - patched_names.intersection(_BUILTINS)
        - {entry_point}
    )
    pinned_names = free_names & imports.keys()
    # If the test uses no other name from the answer, the function under test shadows a builtin.
    if entry_point or free_names - pinned_names - _BUILTINS:
        pinned_names |= free_names & _BUILTINS - imported_names
    class_names = [node.name for node in nodes if isinstance(node, ast.ClassDef)]
    return InstrumentedCase(
        source=ast.unparse(_GuardTransformer(pinned_names).visit(module)),
        imports=[statement for statements in imports.values() for statement in statements],
        pinned_names=sorted(pinned_names),
        attribute_names=sorted(attribute_names),
        patched_names=sorted(patched_names & (attribute_names | _BUILTINS)),
        wildcard_classes=class_names + ["_ANY"] * ("ANY" in imported_names | attribute_names),
    )


def _collect_stdlib_imports(nodes: list[ast.AST]) -> dict[str, list[str]]:
    """Map each name that is unambiguously imported from the standard library to its imports."""
    statements_by_name, origins_by_name = defaultdict(list), defaultdict(set)
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                origin = getattr(node, "module", None) or alias.name
                name = alias.asname or alias.name.partition(".")[0]
                if origin.partition(".")[0] in sys.stdlib_module_names:
                    statements_by_name[name].append(ast.unparse(node))
                origins_by_name[name].add(
                    origin if alias.asname else (type(node), origin.split(".")[0])
                )
    return {
        name: statements_by_name[name]
        for name in statements_by_name
        if len(origins_by_name[name]) == 1
    }


def _collect_bound_names(nodes: list[ast.AST]) -> set[str | None]:
    """Return the names that `nodes` bind in any scope, other than by an import."""
    names = {
        node.id
        for node in nodes
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
    }
    named_nodes = (node for node in nodes if not isinstance(node, ast.alias | ast.keyword))
    return {
        *names,
        *(getattr(node, field, None) for node in named_nodes for field in ("name", "arg", "rest")),
    }


class _GuardTransformer(ast.NodeTransformer):
    """Renames `pinned_names`, and wraps calls and the operands of comparisons in guard checks."""

    def __init__(self, pinned_names: set[str]) -> None:
        self._pinned_names = pinned_names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return (
            ast.Name(f"{GUARD_NAME}_{node.id}", node.ctx) if node.id in self._pinned_names else node
        )

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr.startswith("assert"):
            node.args = [
                argument if isinstance(argument, ast.Starred) else _wrap_in_guard(argument)
                for argument in node.args
            ]
        return _wrap_in_guard(node, "check_patches")

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if all(isinstance(operator, ast.Is | ast.IsNot) for operator in node.ops):
            return node
        node.left = _wrap_in_guard(node.left)
        node.comparators = [
            _wrap_in_guard(
                operand,
                "check_container" if isinstance(operator, ast.In | ast.NotIn) else "check_operand",
            )
            for operator, operand in zip(node.ops, node.comparators, strict=True)
        ]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        """Guard the operands of a subtraction, because tests compare floats by their difference."""
        self.generic_visit(node)
        if isinstance(node.op, ast.Sub):
            node.left, node.right = _wrap_in_guard(node.left), _wrap_in_guard(node.right)
        return node


def _wrap_in_guard(node: ast.expr, method_name: str = "check_operand") -> ast.expr:
    if isinstance(node, ast.Constant):
        return node
    return ast.Call(
        ast.Attribute(ast.Name(GUARD_NAME, ast.Load()), method_name, ast.Load()), [node], []
    )
