"""Lays out a kernel: the work that all entries share, and then a loop over the entries."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from expfam_runtime.compiler.graph import FOLDS, Node, Term, UntraceableError, needed_for
from expfam_runtime.compiler.ir import LANE_NUMBERS, LANES, B, F, I, Printer, support

#: The marks that a loop gives an entry: not accurate enough, or not of the kind that was assumed.
DOUBTFUL, IRREGULAR = 1, 2

_FIRST = {"logical_and": True, "logical_or": False, "maximum": -math.inf, "minimum": math.inf}


def _kind(node: Node) -> str:
    return I if node.is_mask else F


def _stages(nodes: Sequence[Node]) -> dict[Node, tuple[bool, int]]:
    """For each node, whether it varies, and how many loops along the vectors must come before."""
    stages: dict[Node, tuple[bool, int]] = {}
    for node in nodes:
        earlier = [
            stages[x][1] + (x.op in FOLDS)
            for x in node.operands
            if type(x) is Node and x.varies == node.varies
        ]
        stages[node] = node.varies, max(earlier, default=0)
    return stages


class _Loop(Printer):
    """`main(arrays, n)`: the work that all entries share, then `LANES` entries at a time.

    `arrays` points to the arguments, the results and the marks. It returns the marks that occur.
    """

    def __init__(
        self,
        shapes: Sequence[tuple[int, ...]],
        results: Sequence[Sequence[Term]],
        marks: Sequence[Term],
    ) -> None:
        super().__init__()
        self.sizes = [math.prod(shape) for shape in shapes]
        self.arrays = [
            self.load("%arrays", k, "ptr") for k in range(len(shapes) + len(results) + 1)
        ]
        self.sources: dict[int, str] = {}
        outputs = [term for terms in results for term in terms]
        self.stages = stages = _stages(needed_for([*outputs, *marks]))
        self.inputs = [node for node in stages if node.op == "input"]
        long = {shapes[node.detail[0]] for node in self.inputs if node.along}
        if len(long) > 1 or any(len(shape) > 1 for shape in long):
            raise UntraceableError("it has large matrices, or long vectors of different lengths")
        self.length = max((shape[0] for shape in long or shapes if len(shape) == 1), default=0)
        for node in stages:
            for x in node.operands:
                if node.op == "squared_product" or (
                    type(x) is Node and x.op != "input" and stages[x] != stages[node]
                ):
                    outputs.append(x)
        #: Room for the elements of each long vector that is needed after its own loop.
        self.kept: dict[Term, str] = {
            x: self.slots(self.length)
            for x in dict.fromkeys(outputs)
            if type(x) is Node and x.along
        }

    def run(self, varying: bool) -> None:
        for stage in sorted({stage for stage in self.stages.values() if stage[0] == varying}):
            nodes = [node for node, own in self.stages.items() if own == stage]
            for node in nodes:
                if not (node.along or node.op in FOLDS):
                    self._node(node)
            self._along([node for node in nodes if node.along or node.op == "fold"])
            for node in nodes:
                if node.op == "squared_product":
                    places = self.arrays[node.detail], self.kept[node.operands[0]], self.slots(1)
                    self.invoke(
                        support(node.op, 4), *(f"ptr {p}" for p in places), f"i64 {self.length}"
                    )
                    self.lines.append(f"{self.name(node)} = load {F}, ptr {places[2]}, align 8")

    def _read(self, node: Node, index: str) -> str:
        if node.op != "input":
            return self.load(self.kept[node], index, _kind(node))
        argument, element = node.detail
        place = index if node.along else element
        if node.varies:
            return self.load(self.sources[argument], place)
        return self.spread(self.load(self.arrays[argument], place, "double"))

    def _node(self, node: Node, index: str = "") -> None:
        if node.op == "input":
            self.lines.append(f"{self.name(node)} = bitcast {F} {self._read(node, index)} to {F}")
        else:
            self.compute(node)

    @contextmanager
    def _each(self, carried: Sequence[tuple[str, str, Term]] = ()) -> Iterator[str]:
        """Loop along the vectors. Each carried (name, type, first value) continues as name.next."""
        label = f"along{len(self.lines)}"
        self.lines.append(f"br label %{label}.start\n{label}.start:\nbr label %{label}\n{label}:")
        firsts = [(name, kind, self.name(first)) for name, kind, first in carried]
        for name, kind, first in [(f"%{label}.j", "i64", "0"), *firsts]:
            self.lines.append(
                f"{name} = phi {kind} [{first}, %{label}.start], [{name}.next, %{label}]"
            )
        yield f"%{label}.j"
        self.lines.append(f"%{label}.j.next = add i64 %{label}.j, 1")
        more = self.emit(f"icmp slt i64 %{label}.j.next, {self.length}")
        self.lines.append(f"br i1 {more}, label %{label}, label %{label}.end\n{label}.end:")

    def _along(self, nodes: Sequence[Node]) -> None:
        """One loop for the elementwise work of a stage, and for the folds of that work."""
        if not nodes:
            return
        folds = [node for node in nodes if node.op == "fold"]
        carried = [(f"{self.name(n)}.total", _kind(n), _FIRST.get(n.detail, 0.0)) for n in folds]
        carried += [(f"{self.name(n)}.lost", F, 0.0) for n in folds if n.detail == "add"]
        with self._each(carried) as j:
            for node in nodes:
                for x in node.operands:
                    if type(x) is not Node or not x.along or x in self.reloaded:
                        continue
                    if self.stages[x] != self.stages[node]:
                        self.reloaded[x] = self._read(x, j)
                if node.op == "fold":
                    self._fold(node)
                    continue
                self._node(node, j)
                if node in self.kept:
                    self.store(self.name(node), self.kept[node], j, _kind(node))
        self.reloaded.clear()
        for node in folds:
            name = self.name(node)
            if node.detail != "add":
                self.lines.append(f"{name} = freeze {_kind(node)} {name}.total.next")
                continue
            # What an infinite sum has lost is NaN.
            known = self.emit(f"fcmp ord {F} {name}.lost.next, zeroinitializer")
            lost = self.emit(f"select {B} {known}, {F} {name}.lost.next, {F} zeroinitializer")
            self.lines.append(f"{name} = fadd {F} {name}.total.next, {lost}")

    def _fold(self, node: Node) -> None:
        name, new = self.name(node), self.name(node.operands[0])
        if node.detail in ("maximum", "minimum"):
            step = f"call {F} @llvm.{node.detail}({F} {name}.total, {F} {new})"
        else:
            instruction = node.detail.removeprefix("logical_") if node.is_mask else "fadd"
            step = f"{instruction} {_kind(node)} {name}.total, {new}"
        self.lines.append(f"{name}.total.next = {step}")
        if node.detail == "add":
            lost = self._lost(f"{name}.total", new, f"{name}.total.next")
            self.lines.append(f"{name}.lost.next = fadd {F} {name}.lost, {lost}")

    def _lost(self, old: str, new: str, total: str) -> str:
        """What the sum of two numbers rounded away (Knuth)."""
        share = self.emit(f"fsub {F} {total}, {old}")
        lost = self.emit(f"fsub {F} {old}, {self.emit(f'fsub {F} {total}, {share}')}")
        return self.emit(f"fadd {F} {lost}, {self.emit(f'fsub {F} {new}, {share}')}")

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

    def begin(self) -> None:
        self.lines += [
            "br label %start\nstart:\nbr label %loop\nloop:",
            "%i = phi i64 [0, %start], [%next, %end]",
            f"%seen = phi i{8 * LANES} [0, %start], [%all, %end]",
            "%left = sub i64 %n, %i",
            f"%full = icmp sge i64 %left, {LANES}",
            f"%count = select i1 %full, i64 {LANES}, i64 %left",
        ]
        sizes = {k: self.sizes[k] for k in sorted({n.detail[0] for n in self.inputs if n.varies})}
        places = self._staged(sizes)
        self._copy("to_lanes", sizes, places)
        self.sources = {k: used for k, (_, _, used) in places.items()}

    def write(self, results: Sequence[Sequence[Term]]) -> None:
        first = len(self.sizes)
        sizes = {k: len(terms) for k, terms in enumerate(results, first) if terms}
        long = {
            k: self.kept[results[k - first][0]] for k in sizes if results[k - first][0] in self.kept
        }
        places = self._staged({k: size for k, size in sizes.items() if k not in long})
        for k, (_, _, used) in places.items():
            for j, term in enumerate(results[k - first]):
                self.store(self.name(term), used, j)
        places |= {k: (self._rows(k, sizes[k]), room, room) for k, room in long.items()}
        self._copy("from_lanes", sizes, places)

    def totals(self, results: Sequence[Sequence[Term]]) -> list[str]:
        """Set aside a sum, and what it has rounded away, for each element of the results."""
        rooms = [self.slots(2 * len(terms)) for terms in results]
        for room, terms in zip(rooms, results, strict=True):
            self.lines.append(
                f"call void @llvm.memset(ptr {room}, i8 0, i64 {16 * LANES * len(terms)}, i1 0)"
            )
        return rooms

    def add(self, room: str, terms: Sequence[Term], compensated: bool) -> None:
        live = self.emit(f"icmp slt {I} {LANE_NUMBERS}, {self.spread('%count', 'i64')}")
        losses = self.at(room, len(terms))

        def add(j: int | str, value: str) -> None:
            new = self.emit(f"select {B} {live}, {F} {value}, {F} zeroinitializer")
            old = self.load(room, j)
            self.store(total := self.emit(f"fadd {F} {old}, {new}"), room, j)
            if compensated:
                lost = self._lost(old, new, total)
                self.store(self.emit(f"fadd {F} {self.load(losses, j)}, {lost}"), losses, j)

        if terms and terms[0] in self.kept:
            with self._each() as index:
                add(index, self.load(self.kept[terms[0]], index))
        else:
            for term in dict.fromkeys(terms):
                add(terms.index(term), self.name(term))

    def repeat_totals(self, room: str, terms: Sequence[Term]) -> None:
        """Copy the sum of a term that occurs again, as in a symmetric matrix."""
        for j, term in enumerate(terms):
            if term not in self.kept and (first := terms.index(term)) < j:
                for start in (0, len(terms)):
                    self.store(self.load(room, start + first), room, start + j)

    def end(self, doubt: Term, surprise: Term, either: Term) -> None:
        place = self.at(self.arrays[-1], "%i", "i8")
        lanes = self.emit(f"bitcast {B} {self.flags(either)} to i{LANES}")
        self.lines += [
            f"store i{8 * LANES} 0, ptr {place}, align 1",
            f"%clear = icmp eq i{LANES} {lanes}, 0",
            "br label %test\ntest:\nbr i1 %clear, label %end, label %mark\nmark:",
        ]
        narrow = f"<{LANES} x i8>"
        doubtful = f"{narrow} splat (i8 {DOUBTFUL}), {narrow} zeroinitializer"
        doubts = self.emit(f"select {B} {self.flags(doubt)}, {doubtful}")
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


def lay_out(
    shapes: Sequence[tuple[int, ...]],
    results: Sequence[Sequence[Term]],
    marks: tuple[Term, Term, Term],
    compensated: Sequence[bool] | None,
) -> int:
    """Compile a loop over batch entries, whose arguments have these event shapes.

    `marks` says where an entry is doubtful, where it is irregular, and where it is either.
    With `compensated`, which has a flag for each result, the results are added up over the entries.
    """
    printer = _Loop(shapes, results, marks)
    printer.run(varying=False)
    rooms = printer.totals(results) if compensated else []
    printer.begin()
    printer.run(varying=True)
    for room, terms, flag in zip(rooms, results, compensated or (), strict=False):
        printer.add(room, terms, flag)
    if not compensated:
        printer.write(results)
    printer.end(*marks)
    for room, terms, array in zip(rooms, results, printer.arrays[len(shapes) :], strict=False):
        printer.repeat_totals(room, terms)
        printer.invoke(support("add_lanes"), f"ptr {array}", f"ptr {room}", f"i64 {len(terms)}")
    printer.lines.append("ret i64 %result")
    return printer.function("i64 @main(ptr noalias %arrays, i64 %n)")
