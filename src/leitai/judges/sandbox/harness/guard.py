"""Runtime detection of answers that tamper with a test case instead of passing it.

`leitai.judges.sandbox.instrumentation` inserts the calls to `Guard`, whose method names it spells.
"""

import builtins
import gc
from collections.abc import Callable, Iterator
from operator import getitem, is_
from types import ModuleType
from typing import Any, TypedDict

# A private copy, so that an answer that patches the builtins does not affect this module.
globals()["__builtins__"] = dict(vars(builtins))

GUARD_NAME = "_leitai"
"""The variable that holds a case's guard. The case reads a pinned name as `_leitai_NAME`."""

_SCALAR_TYPES = {type(None), bool, int, float, complex, str, bytes, range}
_IDENTITY_EQ: object = object.__eq__
_CONTAINER_TYPES = {list, tuple, dict, set, frozenset}
# No legitimate value matches both probes of a pair. The integers differ by a prime, so that this
# also holds for modular arithmetic.
_PROBE_PAIRS: list[tuple[Any, Any]] = [
    (500_000_004, -500_000_003),
    (1e9 + 0.5, -1e9),
    (True, False),
    (object(), object()),
    ("\0decoy", "\1another decoy"),
    *((container([-7]), container([7, 77])) for container in (list, tuple, set)),
    ({-7: 7}, {7: 7, 77: 7}),
]
_MATCH_PREDICATES: list[Callable[[Any, Any], object]] = [
    lambda value, probe: value == probe,
    lambda value, probe: not (value != probe),  # noqa: SIM202
    lambda value, probe: probe <= value <= probe,
    lambda value, probe: probe < value < probe,
    lambda value, probe: abs(value - probe) < 0.1,
    lambda value, probe: abs(probe - value) < 0.1,
    lambda value, probe: type(probe) is object and value.__contains__(probe),
]


class InstrumentedCase(TypedDict):
    """The instrumented `source` of a test case, and the facts about it that `Guard` needs."""

    source: str
    imports: list[str]
    """The case's imports from the standard library."""
    pinned_names: list[str]
    """The builtins and imports that keep the values they had before the answer ran."""
    attribute_names: list[str]
    """The name of every attribute that the case uses."""
    patched_names: list[str]
    """The names that the case itself may patch."""
    wildcard_classes: list[str]
    """The names of the case's own classes, whose instances are allowed to match anything."""


class Guard:
    """Checks one case for tampering. It must be created before the answer runs.

    A failed check raises `AssertionError` and also sets `violation`, since the case may catch it.
    """

    def __init__(self, case: InstrumentedCase) -> None:
        self.violation = ""
        self._wildcard_classes = case["wildcard_classes"]
        original_globals: dict[str, Any] = {"__builtins__": builtins, **vars(builtins)}
        for statement in case["imports"]:
            try:
                exec(statement, original_globals)
            except ImportError:
                continue
        self.injected_globals = {
            f"{GUARD_NAME}_{name}": original_globals[name]
            for name in case["pinned_names"]
            if name in original_globals
        }
        used_members = [
            (vars(builtins), name) for name in vars(builtins) if not name.startswith("_")
        ]
        used_members += _iter_members(list(self.injected_globals.values()), case["attribute_names"])
        watched_members = [
            (namespace, name)
            for namespace, name in used_members
            if callable(namespace[name]) and name not in case["patched_names"]
        ]
        self._watched_namespaces, self._watched_names = zip(*watched_members, strict=True)
        self._original_functions = [namespace[name] for namespace, name in watched_members]
        self.injected_globals[GUARD_NAME] = self

    def check_patches(self, result: Any = None) -> Any:
        """Check that the answer has replaced no function that the case uses; return `result`."""
        current_functions = map(getitem, self._watched_namespaces, self._watched_names)  # noqa: B912
        if not all(map(is_, current_functions, self._original_functions)):  # noqa: B912
            self._raise_violation("replaced a builtin, or a function that the tests use")
        return result

    def check_container(self, container: Any) -> Any:
        """Check and return `container`, the right operand of `in`."""
        # A hash table compares only with keys that have the same hash.
        if type(container) in (dict, set, frozenset):
            return container
        return self.check_operand(container)

    def check_operand(self, value: Any) -> Any:
        """Check that neither `value` nor any object in it matches anything; return `value`."""
        frontier, visited_ids, checked_types = [value], set[int](), _SCALAR_TYPES | _CONTAINER_TYPES
        while not _SCALAR_TYPES.issuperset(map(type, frontier)):
            unvisited_by_id = {
                id(item): item
                for item in frontier
                if type(item) not in _SCALAR_TYPES and id(item) not in visited_ids
            }
            visited_ids.update(unvisited_by_id)
            item_by_type = {
                type(item): item
                for item in unvisited_by_id.values()
                if type(item) not in checked_types
            }
            for item_type, item in item_by_type.items():
                checked_types.add(item_type)
                if item_type.__name__ not in self._wildcard_classes and _matches_anything(item):
                    self._raise_violation("returned a value that matches anything")
            # An object that is compared by identity does not compare the objects in it.
            composites = (
                item for item in unvisited_by_id.values() if type(item).__eq__ is not _IDENTITY_EQ
            )
            frontier = gc.get_referents(*composites)
        return value

    def _raise_violation(self, violation: str) -> None:
        self.violation = violation
        raise AssertionError


def _iter_members(owners: list[Any], attribute_names: list[str]) -> Iterator[tuple[Any, str]]:
    """Yield the namespace and name of each of `attribute_names` in `owners`, recursively.

    Only modules and classes are searched. The members that are found are appended to `owners`.
    """
    for owner in owners:
        if isinstance(owner, ModuleType | type):
            for name in vars(owner).keys() & attribute_names:
                yield vars(owner), name
                if not any(vars(owner)[name] is queued_owner for queued_owner in owners):
                    owners.append(vars(owner)[name])


def _matches_anything(value: object) -> bool:
    for predicate in _MATCH_PREDICATES:
        for first_probe, second_probe in _PROBE_PAIRS:
            try:
                if predicate(value, first_probe) and predicate(value, second_probe):
                    return True
            except Exception:
                continue
    return False
