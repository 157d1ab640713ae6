"""Prints a graph as LLVM text, in which each number is a vector over `LANES` batch entries.

No instruction has a fast-math flag, so each rounds exactly as written. A truth value is a vector of
integers with all bits equal, which is what the processor's comparisons give.
"""

import struct
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from expfam_runtime.compiler.control import Routine
from expfam_runtime.compiler.graph import Node, Term, UntraceableError, needed_for
from expfam_runtime.compiler.llvm import c_address, compiled, pointer

LANES = 8
F, I, B = (f"<{LANES} x {kind}>" for kind in ("double", "i64", "i1"))  # noqa: E741

# More vectors than this go on the heap, since a thread's stack may be small. Past the second limit
# they leave the processor's cache, and whole-array passes do as well.
_MOST_ON_STACK, _MOST_ON_HEAP = 32, 1 << 17
_BINARY = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "rint": "rint", "fma": "fma"}
_DECLARATIONS = "".join(
    f"declare {F} @llvm.{name}.v{LANES}f64({', '.join([F] * (3 if name == 'fma' else 1))})\n"
    for name in _INTRINSICS.values()
)
LANE_NUMBERS = f"<{', '.join(f'i64 {lane}' for lane in range(LANES))}>"


@cache
def support(name: str, copies: int = LANES, **values: Any) -> int:
    """Compile one of the functions that are written by hand, and return its address.

    A line with `#` is repeated `copies` times, with its number there and the next number at `^`.
    """
    text = (Path(__file__).parent / f"support/{name}.ll").read_text(encoding="utf-8")
    lines = [
        line.replace("#", str(lane)).replace("^", str(lane + 1))
        for line in text.splitlines()
        for lane in range(copies if "#" in line else 1)
    ]
    return compiled(Template("\n".join(lines)).substitute(values, F=F, LANES=LANES))


def _own_name(term: Term) -> str:
    if isinstance(term, Node):
        return f"%n{term.index}"
    if type(term) is bool:
        return f"splat (i64 {-term})"
    return f"splat (double 0x{struct.pack('>d', term).hex()})"


class Printer:
    """The lines of one function."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.stack: list[str] = []
        self.on_heap = 0
        #: The values that stand for nodes which were computed in an earlier loop.
        self.reloaded: dict[Term, str] = {}

    def name(self, term: Term) -> str:
        return self.reloaded.get(term) or _own_name(term)

    def emit(self, instruction: str) -> str:
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def slots(self, count: int) -> str:
        name = f"%s{len(self.stack)}"
        if count <= _MOST_ON_STACK:
            self.stack.append(f"{name} = alloca {F}, i32 {max(count, 1)}, align 32")
            return name
        self.stack.append(f"{name} = getelementptr {F}, ptr %heap, i64 {self.on_heap}")
        self.on_heap += count
        if self.on_heap > _MOST_ON_HEAP:
            raise UntraceableError("its vectors are too long")
        return name

    def at(self, base: str, index: int | str, kind: str = F) -> str:
        return self.emit(f"getelementptr {kind}, ptr {base}, i64 {index}") if index else base

    def load(self, base: str, index: int | str, kind: str = F) -> str:
        return self.emit(f"load {kind}, ptr {self.at(base, index, kind)}, align 8")

    def store(self, value: str, base: str, index: int | str, kind: str = F) -> None:
        self.lines.append(f"store {kind} {value}, ptr {self.at(base, index)}, align 8")

    def spread(self, scalar: str, kind: str = "double") -> str:
        vector = f"<{LANES} x {kind}>"
        first = self.emit(f"insertelement {vector} poison, {kind} {scalar}, i64 0")
        return self.emit(
            f"shufflevector {vector} {first}, {vector} poison, <{LANES} x i32> zeroinitializer"
        )

    def flags(self, mask: Term) -> str:
        return self.emit(f"icmp slt {I} {self.name(mask)}, zeroinitializer")

    def invoke(self, address: int, *arguments: str) -> None:
        self.lines.append(f"call void {pointer(address)}({', '.join(arguments)})")

    def compute(self, node: Node) -> None:
        """Print any node but an input."""
        instruction = self._instruction(node)
        self.lines.append(f"{self.name(node)} = {instruction}")

    def _instruction(self, node: Node) -> str:
        op, names = node.op, [self.name(x) for x in node.operands]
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
                return f"xor {I} {names[0]}, {self.name(True)}"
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
        *lines, returning = self.stack + self.lines
        if self.on_heap:
            size = 8 * LANES * (self.on_heap + 1)
            lines[:0] = [
                f"%block = call ptr {pointer(c_address('malloc'))}(i64 {size})",
                "%past = getelementptr i8, ptr %block, i64 63",
                "%heap = call ptr @llvm.ptrmask(ptr %past, i64 -64)",
            ]
            lines.append(f"call void {pointer(c_address('free'))}(ptr %block)")
        body = "\n".join(["entry:", *lines, returning])
        attributes = 'nounwind "probe-stack"="inline-asm" "min-legal-vector-width"="512"'
        return compiled(f"{_DECLARATIONS}define {signature} {attributes} {{\n{body}\n}}\n")


@cache
def _address(routine: Routine) -> int:
    printer = Printer()
    for node in needed_for(routine.results):
        if node.op == "input":
            place = printer.at("%inputs", node.detail[0])
            printer.lines.append(f"{printer.name(node)} = load {F}, ptr {place}, align 8")
        else:
            printer.compute(node)
    for i, result in enumerate(routine.results):
        printer.store(printer.name(result), "%results", i)
    printer.lines.append("ret void")
    return printer.function("void @main(ptr noalias %inputs, ptr noalias %results)")
