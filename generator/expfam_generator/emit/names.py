"""Choose the names of intermediate values."""

import keyword
from collections.abc import Iterable, Mapping

import sympy as sp

from expfam_generator.algebra.integrals import Integrated
from expfam_generator.algebra.special import Polygamma, Special
from expfam_generator.algebra.tensors import Draw, MatVec, shape_of, symbol
from expfam_generator.emit.code import is_plain
from expfam_generator.stabilise.functions import Bracket
from expfam_generator.stabilise.rewrite import Inner

_LONGEST_NAME = 26


class Names:
    """Hands out identifiers that clash with nothing in one scope."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {*taken, "xp", "d", "n_rows", "abs", "range", *keyword.kwlist}

    def fresh(self, wanted: str) -> str:
        """The name, with a number added if it is in use."""
        name, count = wanted, 1
        while name in self._taken:
            count += 1
            name = f"{wanted}_{count}" if wanted[-1].isdigit() else f"{wanted}{count}"
        self._taken.add(name)
        return name

    def release(self, names: Iterable[str]) -> None:
        """Make names available that were held back."""
        self._taken.difference_update(names)

    def symbol(self, wanted: str, like: sp.Expr) -> sp.Symbol:
        """A fresh symbol with the shape of a value."""
        return symbol(self.fresh(wanted), shape_of(like))


def label(node: sp.Expr, known: Mapping[sp.Expr, str]) -> str:
    """A name that says what a value is, such as `log_x`."""
    name = None if isinstance(node, Integrated) else spelt(node, known)
    if name is not None and len(name) <= _LONGEST_NAME and name.isidentifier():
        return name
    # Failing that: what kind of value it is, and the one variable or member that it belongs to.
    kind = "subtotal" if node.is_Add else "power" if node.is_Pow else "product"
    kind = _head(node) if node.is_Function else kind
    owners = {part.name for part in node.free_symbols if part.name.isidentifier()} - {"d"}
    tags = {name.rpartition("_")[2] for name in owners}
    if isinstance(node, Integrated):
        return "integral" + "".join(f"_{tag}" for tag in "pq" if tag in tags)
    if len(owners) == 1 or tags in ({"p"}, {"q"}):
        return f"{kind}_{owners.pop() if len(owners) == 1 else tags.pop()}"
    return f"{kind}_term" if node.is_Function and not isinstance(node, MatVec | Draw) else kind


def _head(call: sp.Expr) -> str:
    if isinstance(call, Polygamma) and call.args[0] < 2:
        return ("digamma", "trigamma")[call.args[0]]
    if isinstance(call, MatVec):
        return "image"
    if isinstance(call, Draw):
        return "draw"
    return call.runtime if isinstance(call, Special) else call.func.__name__.lower()


def spelt(node: sp.Expr, known: Mapping[sp.Expr, str]) -> str | None:
    """A short value written out in words, or None."""

    def word(part: sp.Expr) -> str | None:
        if part in known:
            return known[part]
        if part == sp.S.Half:
            return "half"
        return str(part) if part.is_Symbol or (part.is_Integer and part > 0) else None

    if node.is_Symbol:
        return word(node)
    if isinstance(node, Bracket):
        return spelt(node.args[0], known)
    scale, rest = node.as_coeff_Mul()
    if scale in (2, sp.S.Half) and (name := word(rest) or spelt(rest, known)):
        return f"{'twice' if scale == 2 else 'half'}_{name}"
    if node.is_Mul and len(node.args) == 2:
        above, below = sp.fraction(node)
        first, second = map(word, node.args if below == 1 else (above, below))
        if first and second and not first.isdigit():
            return f"{first}_{'times' if below == 1 else 'over'}_{second}"
    if node.is_Pow and node.exp == -1 and (name := word(node.base)):
        return f"reciprocal_{name}"
    if node.is_Pow and isinstance(node.base, Inner) and len(set(node.base.args)) == 1:
        name = word(node.base.args[0])
        return f"norm_{name}" if name and node.exp == sp.S.Half else None
    if node.is_Pow and node.exp in (2, sp.S.Half) and (name := word(node.base)):
        return f"{name}_squared" if node.exp == 2 else f"sqrt_{name}"
    if node.is_Add and len(node.args) == 2:
        for a, b in (node.args[::-1], node.args):
            if (first := word(a)) and (second := word(b) or word(-b)):
                if a == 1 and not word(b):
                    return f"one_minus_{second}"
                if not a.is_Number:
                    return f"{first}_{'plus' if word(b) else 'minus'}_{second}"
    if node.is_Function and not isinstance(node, Draw | MatVec):
        varying = [part for part in dict.fromkeys(node.args) if not is_plain(part)]
        if len(varying) == 1 and (name := word(varying[0]) or word(-varying[0])):
            return f"{_head(node)}_{name}"
        if len(varying) == 1 and (name := spelt(varying[0], known)):
            return f"{_head(node)}_{name}"
    return None
