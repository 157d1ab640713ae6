"""The operations on the numbers of one batch entry, as a graph in which equal ones are merged."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from expfam_runtime.errors import ExpfamError

# Compiling takes about 40 microseconds a node. Past this many, whole-array passes are preferred.
MOST_NODES = 12_000


class UntraceableError(ExpfamError):
    """The code does something that a loop over entries cannot, so it must run on arrays."""


#: The operations that take all the elements of a long vector, and give one number.
FOLDS = ("fold", "squared_product")


class Node:
    """One float or one truth value. It `varies` unless it is the same for the whole batch.

    One that runs `along` a long vector stands for each of its elements in turn, until a fold.
    It is `finite` if it can be anything else only in an entry that is marked as irregular anyway.
    """

    __slots__ = ("along", "detail", "finite", "index", "is_mask", "op", "operands", "varies")

    def __init__(
        self, index: int, op: str, operands: tuple["Term", ...], detail: Any, is_mask: bool
    ) -> None:
        self.index, self.op, self.operands, self.detail = index, op, operands, detail
        self.is_mask = is_mask
        self.varies: bool = any(type(x) is Node and x.varies for x in operands)
        self.along: bool = op not in FOLDS and any(type(x) is Node and x.along for x in operands)
        self.finite = False


Term: TypeAlias = Node | float | bool

_MASK_RESULTS = frozenset({"lt", "le", "eq", "ne", "and", "or", "not", "signbit"})
_COMMUTATIVE = frozenset({"add", "mul", "eq", "ne", "and", "or"})
# These are not among the operations that raise a processor flag when they leave the finite numbers.
_UNWATCHED = frozenset({"native", "repeat", "result"})
# NumPy's functions, so that a constant which overflows is noticed as it would be on arrays.
_ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": operator.neg,
    "abs": abs,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "rint": np.rint,
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "ne": operator.ne,
    "signbit": np.signbit,
}


class Graph:
    """The nodes of one function, in an order in which they can be computed.

    An `optimistic` graph takes the usual side of each branch on the data, and lists in `surprises`
    the conditions under which that was wrong. Its inputs must be finite, and floating-point errors
    must be watched for. Any other graph takes the side that serves all entries.
    """

    def __init__(self, optimistic: bool) -> None:
        self.optimistic = optimistic
        self.nodes: dict[tuple[Any, ...], Node] = {}
        self.surprises: list[Term] = []
        self._requests = 0

    def node(self, op: str, *operands: Term, detail: Any = None, is_mask: bool = False) -> Node:
        """Return the node for an operation, which is new unless an equal one exists."""
        keys = [x if type(x) is Node else repr(x) for x in operands]
        key = (op, detail, frozenset(keys)) if op in _COMMUTATIVE else (op, detail, *keys)
        self._requests += 1  # Repeats count too, so that an endless loop ends here.
        if (found := self.nodes.get(key)) is None:
            found = self.nodes[key] = Node(len(self.nodes), op, operands, detail, is_mask)
            if self.optimistic and op not in _UNWATCHED:
                found.finite = is_mask or all(map(is_finite, operands))
        if self._requests > 4 * MOST_NODES:
            raise UntraceableError("it has too many operations")
        return found

    def input(self, argument: int, element: int | None, varies: bool) -> Node:
        """Return the node that reads one element of an argument, or with None each in turn."""
        node = self.node("input", detail=(argument, element))
        node.varies, node.along = varies, element is None
        return node

    def apply(self, op: str, *operands: Term) -> Term:
        """Return the result of an operation, with constants folded and identities removed."""
        if op == "select":
            return self._select(*operands)
        if op in ("and", "or", "not"):
            return self._logical(op, *operands)
        numbers = [self.number(x) for x in operands]
        if op in _ON_CONSTANTS and Node not in map(type, numbers):
            folded = _ON_CONSTANTS[op](*numbers)
            return bool(folded) if op in _MASK_RESULTS else float(folded)
        simpler = self._simplified(op, *numbers)
        return self.node(op, *numbers, is_mask=op in _MASK_RESULTS) if simpler is None else simpler

    def number(self, x: Term) -> Term:
        """Return a float, taking a truth value as 1 or 0."""
        if isinstance(x, Node):
            return self.node("select", x, 1.0, 0.0) if x.is_mask else x
        return float(x)

    def mask(self, x: Term) -> Term:
        """Return a truth value, taking a float as true unless it is 0."""
        if isinstance(x, Node):
            return x if x.is_mask else self.node("ne", x, 0.0, is_mask=True)
        return bool(x)

    def surprise(self) -> Term:
        """Return where any assumption fails. Those about the whole batch are combined first."""
        held: Term = True
        for term in sorted(dict.fromkeys(self.surprises), key=varies):
            held = self.apply("and", held, self.apply("not", term))
        return self.apply("not", held)

    def require_finite(self, terms: Sequence[Term]) -> None:
        """Assume that some terms are finite. One test of their sum costs least."""
        for flag in (False, True):
            parts = [term for term in terms if varies(term) == flag]
            while len(parts) > 1:
                parts = [
                    reduce(partial(self.node, "add"), parts[i : i + 2])
                    for i in range(0, len(parts), 2)
                ]
            for total in parts:
                finite = self.node("lt", self.apply("abs", total), math.inf, is_mask=True)
                self.surprises.append(self.apply("not", finite))

    def _simplified(self, op: str, a: Term, b: Any = None, c: Any = None) -> Term | None:
        # An optimistic graph meets only finite numbers, whose product with 0 is 0.
        if op in ("mul", "fma") and (a == 1 or b == 1 or (self.optimistic and 0 in (a, b))):
            product = b if a == 1 else a if b == 1 else 0.0
            return product if op == "mul" else self.apply("add", product, c)
        if op in ("lt", "le", "eq", "ne") and (is_finite(a) or is_finite(b)):
            ends = [0.0 if is_finite(x) else x for x in (a, b)]
            if a is b or math.inf in ends or -math.inf in ends:
                return bool(_ON_CONSTANTS[op](*ends))
        if op == "fma" and c == 0:
            return self.apply("mul", a, b)
        if op == "add" and (_is_identity(a, self.optimistic) or _is_identity(b, self.optimistic)):
            return b if type(a) is float else a
        if op == "sub" and b == 0:
            return a
        if op == "div" and type(b) is float and abs(math.frexp(b)[0]) == 0.5 and abs(b) > 1e-300:
            return self.apply("mul", a, 1 / b)
        if op in ("abs", "neg") and isinstance(a, Node):
            if a.op == "neg":
                return a.operands[0] if op == "neg" else self.apply("abs", a.operands[0])
            is_square = a.op == "mul" and a.operands[0] is a.operands[1]
            if op == "abs" and (a.op == "abs" or is_square):
                return a
        return None

    def _select(self, condition: Term, a: Term, b: Term) -> Term:
        condition = self.mask(condition)
        both_masks = is_mask(a) and is_mask(b)
        if not both_masks:
            a, b = self.number(a), self.number(b)
        if not isinstance(condition, Node):
            return a if condition else b
        if a is b or (type(a) is type(b) is not Node and repr(a) == repr(b)):
            return a
        if both_masks:
            otherwise = self._logical("and", self._logical("not", condition), b)
            return self._logical("or", self._logical("and", condition, a), otherwise)
        if condition.op == "not":
            return self.node("select", condition.operands[0], b, a)
        return self.node("select", condition, a, b)

    def _logical(self, op: str, *operands: Term) -> Term:
        a, *others = map(self.mask, operands)
        if op == "not":
            if not isinstance(a, Node):
                return not a
            return a.operands[0] if a.op == "not" else self.node(op, a, is_mask=True)
        for one, other in ((a, others[0]), (others[0], a)):
            if not isinstance(one, Node):
                return other if one == (op == "and") else one
        (b,) = others
        assert isinstance(a, Node) and isinstance(b, Node)
        if a.op == b.op == "not":
            dual = "or" if op == "and" else "and"
            return self._logical("not", self._logical(dual, a.operands[0], b.operands[0]))
        return a if a is b else self.node(op, a, b, is_mask=True)


def _is_identity(addend: Term, optimistic: bool) -> bool:
    """Adding 0.0 turns -0.0 into 0.0, which matters only at a pole, where optimism has failed."""
    return type(addend) is float and addend == 0 and (optimistic or math.copysign(1, addend) < 0)


def is_mask(term: Term) -> bool:
    """Tell whether a term is a truth value."""
    return term.is_mask if isinstance(term, Node) else type(term) is bool


def is_finite(term: Term) -> bool:
    """Tell whether a term is known to be finite."""
    return term.finite if isinstance(term, Node) else math.isfinite(term)


def varies(term: Term) -> bool:
    """Tell whether a term differs between the entries of a batch."""
    return isinstance(term, Node) and term.varies


def needed_for(results: Iterable[Term]) -> list[Node]:
    """Return the nodes on which some results depend, each after its operands."""
    found: set[Node] = set()
    pending = list(results)
    while pending:
        term = pending.pop()
        if isinstance(term, Node) and term not in found:
            found.add(term)
            pending.extend(term.operands)
    if len(found) > MOST_NODES:
        raise UntraceableError("it has too many operations")
    return sorted(found, key=operator.attrgetter("index"))
