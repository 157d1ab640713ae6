"""The reserved names keep up with the runtime and the emitter."""

import ast

from expfam_generator.card.names import MEMBER_ATTRIBUTES, MODULE_NAMES
from expfam_generator.emit import module
from expfam_runtime import generated
from expfam_runtime.family import DiscreteFamily, Family
from support.command import ROOT


def test_every_attribute_of_a_member_is_reserved():
    attributes = {*dir(DiscreteFamily), *Family.__annotations__}
    public = {name for name in attributes if not name.startswith("_")}
    # A parameter may have one of these names, and then takes its place.
    moments, tails = {"mean", "variance", "covariance"}, {"logcdf", "logsf", "isf"}
    assert public - set(MEMBER_ATTRIBUTES) == {*moments, *tails, "interval", "hazard"}


def test_every_name_that_a_function_of_a_module_reads_is_reserved():
    read = set()
    for path in (ROOT / "generated/expfam").glob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            for statement in node.body if isinstance(node, ast.FunctionDef) else ():
                read |= {name.id for name in ast.walk(statement) if isinstance(name, ast.Name)}
    classes = {name for name in generated.__all__ if name[0].isupper()}
    assert "Known" in read
    assert {*(classes & read), *module._CARD_FUNCTIONS} - set(MODULE_NAMES) == set()
