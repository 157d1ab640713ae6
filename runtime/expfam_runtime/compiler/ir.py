"""Prints a graph as LLVM text, in which each number is a vector over `LANES` batch entries.

No instruction has a fast-math flag, so each rounds exactly as written. A truth value is a vector of
integers with all bits equal, which is what the processor's comparisons give.
"""

import math
import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from expfam_runtime.compiler.control import Routine
from expfam_runtime.compiler.graph import Node, Term, needed_for
from expfam_runtime.compiler.llvm import compiled

LANES = 8
F, I, B = (f"<{LANES} x {kind}>" for kind in ("double", "i64", "i1"))  # noqa: E741

#: The marks that a loop gives an entry: not accurate enough, or not of the kind that was assumed.
DOUBTFUL, IRREGULAR = 1, 2

_BINARY = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "rint": "rint", "fma": "fma"}
_DECLARATIONS = "".join(
    f"declare {F} @llvm.{name}.v{LANES}f64({', '.join([F] * (3 if name == 'fma' else 1))})\n"
    for name in _INTRINSICS.values()
)
_LANE_NUMBERS = f"<{', '.join(f'i64 {lane}' for lane in range(LANES))}>"


def pointer(address: int) -> str:
    """Return an address as a constant."""
    return f"inttoptr (i64 {address} to ptr)"


@cache
def support(name: str, **values: Any) -> int:
    """Compile one of the functions that are written by hand, and return its address.

    A line with `#` stands for one line for each lane, in which `^` is the number of the next.
    """
    text = (Path(__file__).parent / f"support/{name}.ll").read_text(encoding="utf-8")
    lines = [
        line.replace("#", str(lane)).replace("^", str(lane + 1))
        for line in text.splitlines()
        for lane in range(LANES if "#" in line else 1)
    ]
    return compiled(Template("\n".join(lines)).substitute(values, F=F, LANES=LANES))


def _name(term: Term) -> str:
    if isinstance(term, Node):
        return f"%n{term.index}"
    if type(term) is bool:
        return f"splat (i64 {-term})"
    return f"splat (double 0x{struct.pack('>d', term).hex()})"


class _Printer:
    """The lines of one function."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.stack: list[str] = []

    def emit(self, instruction: str) -> str:
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def slots(self, count: int) -> str:
        name = f"%s{len(self.stack)}"
        self.stack.append(f"{name} = alloca {F}, i32 {max(count, 1)}, align 32")
        return name

    def at(self, base: str, index: int | str, kind: str = F) -> str:
        return self.emit(f"getelementptr {kind}, ptr {base}, i64 {index}") if index else base

    def load(self, base: str, index: int, kind: str = F) -> str:
        return self.emit(f"load {kind}, ptr {self.at(base, index, kind)}, align 8")

    def store(self, value: str, base: str, index: int) -> None:
        self.lines.append(f"store {F} {value}, ptr {self.at(base, index)}, align 8")

    def spread(self, scalar: str, kind: str = "double") -> str:
        vector = f"<{LANES} x {kind}>"
        first = self.emit(f"insertelement {vector} poison, {kind} {scalar}, i64 0")
        return self.emit(
            f"shufflevector {vector} {first}, {vector} poison, <{LANES} x i32> zeroinitializer"
        )

    def flags(self, mask: Term) -> str:
        return self.emit(f"icmp slt {I} {_name(mask)}, zeroinitializer")

    def invoke(self, address: int, *arguments: str) -> None:
        self.lines.append(f"call void {pointer(address)}({', '.join(arguments)})")

    def compute(self, node: Node) -> None:
        """Print any node but an input."""
        instruction = self._instruction(node)
        self.lines.append(f"{_name(node)} = {instruction}")

    def _instruction(self, node: Node) -> str:
        op, names = node.op, [_name(x) for x in node.operands]
        if op in _BINARY:
            return f"{_BINARY[op]} {F} {names[0]}, {names[1]}"
        if op in _INTRINSICS:
            arguments = ", ".join(f"{F} {name}" for name in names)
            return f"call {F} @llvm.{_INTRINSICS[op]}.v{LANES}f64({arguments})"
        if op in _COMPARISONS:
            test = self.emit(f"fcmp {_COMPARISONS[op]} {F} {names[0]}, {names[1]}")
            return f"sext {B} {test} to {I}"
        match op:
            case "neg":
                return f"fneg {F} {names[0]}"
            case "and" | "or":
                return f"{op} {I} {names[0]}, {names[1]}"
            case "not":
                return f"xor {I} {names[0]}, {_name(True)}"
            case "select":
                return f"select {B} {self.flags(node.operands[0])}, {F} {names[1]}, {F} {names[2]}"
            case "signbit":
                return f"ashr {I} {self.emit(f'bitcast {F} {names[0]} to {I}')}, splat (i64 63)"
            case "bits":
                bits = self.emit(f"bitcast {F} {names[0]} to {I}")
                for instruction, constant in node.detail:
                    bits = self.emit(f"{instruction} {I} {bits}, splat (i64 {constant})")
                return f"bitcast {I} {bits} to {F}"
            case "result":
                return f"load {F}, ptr {self.at(names[0], node.detail)}, align 8"
            case "take" | "native":
                return self._by_lane(node, names)
        return self._call(node, names)

    def _by_lane(self, node: Node, names: list[str]) -> str:
        vector = "poison"
        for lane in range(LANES):
            scalars = [self.emit(f"extractelement {F} {name}, i64 {lane}") for name in names]
            if node.op == "take":
                index = self.emit(f"fptosi double {scalars[0]} to i64")
                place = self.at(pointer(node.detail.values.ctypes.data), index, "double")
                value = self.load(place, 0, "double")
            else:  # SciPy's functions take one more argument, which the C library's ignore.
                arguments = "".join(f"double {scalar}, " for scalar in scalars)
                value = self.emit(f"call double {pointer(node.detail)}({arguments}i32 0)")
            vector = self.emit(f"insertelement {F} {vector}, double {value}, i64 {lane}")
        return f"freeze {F} {vector}"

    def _call(self, node: Node, names: list[str]) -> str:
        """Pass the arguments in memory. The node's value is the address of the results."""
        routine, limit = node.detail if node.op == "repeat" else (node.detail, 0)
        inputs, results = self.slots(routine.count), self.slots(len(routine.results))
        for i, name in enumerate(names[node.op == "call" :]):
            self.store(name, inputs, i)
        address, places = _address(routine), (f"ptr {inputs}", f"ptr {results}")
        count, returned = f"i64 {routine.count}", f"i64 {len(routine.results)}"
        if node.op == "repeat":
            self.invoke(
                support("repeat"), f"ptr {pointer(address)}", *places, returned, f"i64 {limit}"
            )
        elif node.operands[0] == 1:
            self.invoke(address, *places)
        else:
            self.store(names[0], mask := self.slots(1), 0)
            self.invoke(
                support("call_where"),
                *(f"ptr {pointer(address)}", *places, count, returned, f"ptr {mask}"),
            )
        return f"freeze ptr {results}"

    def function(self, signature: str) -> int:
        """Compile the lines, and return their address."""
        body = "\n".join(["entry:", *self.stack, *self.lines])
        attributes = 'nounwind "probe-stack"="inline-asm" "min-legal-vector-width"="512"'
        return compiled(f"{_DECLARATIONS}define {signature} {attributes} {{\n{body}\n}}\n")


@cache
def _address(routine: Routine) -> int:
    printer = _Printer()
    for node in needed_for(routine.results):
        if node.op == "input":
            place = printer.at("%inputs", node.detail[0])
            printer.lines.append(f"{_name(node)} = load {F}, ptr {place}, align 8")
        else:
            printer.compute(node)
    for i, result in enumerate(routine.results):
        printer.store(_name(result), "%results", i)
    printer.lines.append("ret void")
    return printer.function("void @main(ptr noalias %inputs, ptr noalias %results)")


class _Loop(_Printer):
    """`main(arrays, n)`: the work that all entries share, then `LANES` entries at a time.

    `arrays` points to the arguments, the results and the marks. It returns the marks that occur.
    """

    def __init__(self, sizes: Sequence[int], results: int) -> None:
        super().__init__()
        self.sizes = sizes
        self.arrays = [self.load("%arrays", k, "ptr") for k in range(len(sizes) + results + 1)]
        self.sources: dict[int, str] = {}

    def run(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if node.op != "input":
                self.compute(node)
                continue
            argument, element = node.detail
            if node.varies:
                value = self.load(self.sources[argument], element)
            else:
                value = self.spread(self.load(self.arrays[argument], element, "double"))
            self.lines.append(f"{_name(node)} = bitcast {F} {value} to {F}")

    def _rows(self, k: int, size: int) -> str:
        return self.at(self.arrays[k], self.emit(f"mul i64 %i, {size}"), "double")

    def _staged(self, sizes: dict[int, int]) -> dict[int, tuple[str, str, str]]:
        """For some arrays: these entries' rows, room for them by lane, and which of those to use.

        Scalars that fill the lanes are used where they lie.
        """
        places = {}
        for k, size in sizes.items():
            rows, room = self._rows(k, size), self.slots(size)
            used = self.emit(f"select i1 %full, ptr {rows}, ptr {room}") if size == 1 else room
            places[k] = rows, room, used
        return places

    def _copy(self, name: str, sizes: dict[int, int], places: dict[int, Any]) -> None:
        for scalars in (False, True):
            if scalars:
                self.lines += [f"br i1 %full, label %{name}.done, label %{name}", f"{name}:"]
            for k, (rows, room, _) in places.items():
                if (sizes[k] == 1) == scalars:
                    counts = f"i64 {sizes[k]}", "i64 %count"
                    self.invoke(support(name), f"ptr {rows}", f"ptr {room}", *counts)
        self.lines += [f"br label %{name}.done", f"{name}.done:"]

    def begin(self, arguments: set[int]) -> None:
        self.lines += [
            "br label %start\nstart:\nbr label %loop\nloop:",
            "%i = phi i64 [0, %start], [%next, %end]",
            f"%seen = phi i{8 * LANES} [0, %start], [%all, %end]",
            "%left = sub i64 %n, %i",
            f"%full = icmp sge i64 %left, {LANES}",
            f"%count = select i1 %full, i64 {LANES}, i64 %left",
        ]
        sizes = {k: self.sizes[k] for k in sorted(arguments)}
        places = self._staged(sizes)
        self._copy("to_lanes", sizes, places)
        self.sources = {k: used for k, (_, _, used) in places.items()}

    def write(self, results: Sequence[Sequence[Term]]) -> None:
        first = len(self.sizes)
        sizes = {k: len(terms) for k, terms in enumerate(results, first) if terms}
        places = self._staged(sizes)
        for k, (_, _, used) in places.items():
            for j, term in enumerate(results[k - first]):
                self.store(_name(term), used, j)
        self._copy("from_lanes", sizes, places)

    def totals(self, results: Sequence[Sequence[Term]]) -> list[str]:
        """Set aside a sum, and what it has rounded away, for each element of the results."""
        rooms = [self.slots(2 * len(terms)) for terms in results]
        for room, terms in zip(rooms, results, strict=True):
            kind = f"[{2 * len(terms)} x {F}]"
            self.lines.append(f"store {kind} zeroinitializer, ptr {room}, align 8")
        return rooms

    def add(self, room: str, terms: Sequence[Term], compensated: bool) -> None:
        live = self.emit(f"icmp slt {I} {_LANE_NUMBERS}, {self.spread('%count', 'i64')}")
        for j, term in enumerate(terms):
            new = self.emit(f"select {B} {live}, {F} {_name(term)}, {F} zeroinitializer")
            old = self.load(room, j)
            self.store(total := self.emit(f"fadd {F} {old}, {new}"), room, j)
            if compensated:  # Knuth's two-sum
                share = self.emit(f"fsub {F} {total}, {old}")
                lost = self.emit(f"fsub {F} {old}, {self.emit(f'fsub {F} {total}, {share}')}")
                lost = self.emit(f"fadd {F} {lost}, {self.emit(f'fsub {F} {new}, {share}')}")
                k = len(terms) + j
                self.store(self.emit(f"fadd {F} {self.load(room, k)}, {lost}"), room, k)

    def end(self, doubt: Term, surprise: Term, either: Term) -> None:
        place = self.at(self.arrays[-1], "%i", "i8")
        lanes = self.emit(f"bitcast {B} {self.flags(either)} to i{LANES}")
        self.lines += [
            f"store i{8 * LANES} 0, ptr {place}, align 1",
            f"%clear = icmp eq i{LANES} {lanes}, 0",
            "br label %test\ntest:\nbr i1 %clear, label %end, label %mark\nmark:",
        ]
        narrow = f"<{LANES} x i8>"
        doubts = self.emit(
            f"select {B} {self.flags(doubt)}, {narrow} splat (i8 {DOUBTFUL}), {narrow} zeroinitializer"
        )
        irregular = f"{narrow} splat (i8 {IRREGULAR})"
        marks = self.emit(f"select {B} {self.flags(surprise)}, {irregular}, {narrow} {doubts}")
        self.lines += [
            f"store {narrow} {marks}, ptr {place}, align 1",
            f"%packed = bitcast {narrow} {marks} to i{8 * LANES}",
            f"%both = or i{8 * LANES} %seen, %packed",
            "br label %end\nend:",
            f"%all = phi i{8 * LANES} [%seen, %test], [%both, %mark]",
            f"%next = add i64 %i, {LANES}",
            "%more = icmp slt i64 %next, %n",
            "br i1 %more, label %loop, label %exit\nexit:",
            f"%lanes = bitcast i{8 * LANES} %all to {narrow}",
            f"%bits = call i8 @llvm.vector.reduce.or({narrow} %lanes)",
            "%result = zext i8 %bits to i64",
        ]


def loop(
    shapes: Sequence[tuple[int, ...]],
    results: Sequence[Sequence[Term]],
    marks: tuple[Term, Term, Term],
    compensated: Sequence[bool] | None,
) -> int:
    """Compile a loop over batch entries, whose arguments have these event shapes.

    `marks` says where an entry is doubtful, where it is irregular, and where it is either.
    With `compensated`, which has a flag for each result, the results are added up over the entries.
    """
    nodes = needed_for([*(term for terms in results for term in terms), *marks])
    printer = _Loop([math.prod(shape) for shape in shapes], len(results))
    printer.run([node for node in nodes if not node.varies])
    rooms = printer.totals(results) if compensated else []
    printer.begin({node.detail[0] for node in nodes if node.varies and node.op == "input"})
    printer.run([node for node in nodes if node.varies])
    for room, terms, flag in zip(rooms, results, compensated or (), strict=False):
        printer.add(room, terms, flag)
    if not compensated:
        printer.write(results)
    printer.end(*marks)
    for room, terms, array in zip(rooms, results, printer.arrays[len(shapes) :], strict=False):
        printer.invoke(support("add_lanes"), f"ptr {array}", f"ptr {room}", f"i64 {len(terms)}")
    printer.lines.append("ret i64 %result")
    return printer.function("i64 @main(ptr noalias %arrays, i64 %n)")
