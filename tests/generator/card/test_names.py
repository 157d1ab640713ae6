"""The reserved names keep up with the runtime and the emitter."""

from expfam_generator.card.names import MEMBER_ATTRIBUTES, MODULE_NAMES
from expfam_generator.emit import module
from expfam_runtime.family import DiscreteFamily, Family


def test_every_attribute_of_a_member_is_reserved():
    attributes = {*dir(DiscreteFamily), *Family.__annotations__}
    public = {name for name in attributes if not name.startswith("_")}
    # A parameter may have one of these names, and then takes its place.
    moments, tails = {"mean", "variance", "covariance"}, {"logcdf", "logsf", "isf"}
    assert public - set(MEMBER_ATTRIBUTES) == {*moments, *tails, "interval", "hazard"}


def test_every_name_in_a_module_is_reserved():
    imported = {name for names in module._RUNTIME.values() for name in names}
    assert {*imported, *module._CARD_FUNCTIONS} - set(MODULE_NAMES) == set()
