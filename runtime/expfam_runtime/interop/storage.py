"""Keep members and mixtures in JSON files, exact to the bit.

A file holds names and numbers only. Loading imports nothing and runs nothing from it, and takes
time and memory in proportion to its length.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.profile import profilable
from expfam_runtime.information.fisher import SharedErrors
from expfam_runtime.information.kept import is_consistent
from expfam_runtime.information.points import block_names, kept_in
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.mixtures.tables.mixture import TableMixture

#: Format 2 adds tables, and the keys `_NOTES` and "missing". Other models are written as format 1.
FORMAT = 2
_LIBRARY = "expfam"
# A whole number of this many characters may not be exact as a float.
_LONG = 16
_MEMBER_KEYS = {"library", "format", "kind", "family", "parameters"}
_NOTES = {"estimated", "kept", "deviations", "columns", "by_row"}
_KEYS = {
    "member": _MEMBER_KEYS,
    "mixture": _MEMBER_KEYS | {"weights"},
    "table": {"library", "format", "kind", "components", "weights", "frames"},
}
_OPTIONAL = {"member": _NOTES, "mixture": _NOTES | {"missing"}, "table": {"missing"}}
_COLUMN_KEYS = {"key", "family", "parameters"}
_COLUMN_NOTES = _NOTES | {"categories", "unseen", "reads"}


def save(model: Family | Mixture | TableMixture, path: str | os.PathLike[str]) -> None:
    """Write a member, a batch or a mixture to a JSON file, which `load` reads back exactly.

    Parameters
    ----------
    model : Family, Mixture or TableMixture
        What to save. A column's name or a category that JSON cannot hold, such as a date, is kept
        as its text.
    path : str or path-like
        The file. One that exists is replaced whole or not at all.

    Examples
    --------
    >>> ef.save(ef.Gamma(shape=2, scale=3), "gamma.json")
    >>> ef.load("gamma.json")
    Gamma(shape=2.0, scale=3.0)
    """
    record: dict[str, Any] = {"library": _LIBRARY, "format": 1}
    if isinstance(model, TableMixture):
        columns = [_column_record(model, key) for key in model.components]
        record |= {"kind": "table", "components": columns, "frames": model.library}
    elif isinstance(model, Mixture):
        record |= {"kind": "mixture", **_member_record(model.components)}
    elif isinstance(model, Family):
        record |= {"kind": "member", **_member_record(model)}
    else:
        hint = "; save its `mixture`" if hasattr(model, "mixture") else ""
        raise ArgumentError(
            f"save(model, path) takes a member or a Mixture, not {type(model).__name__}{hint}"
        )
    if not isinstance(model, Family):
        record |= {"weights": _written(model.weights)} | (
            {"missing": True} if model.missing else {}
        )
    if not record.keys() <= _KEYS["mixture"]:
        record["format"] = FORMAT
    # Python prints the shortest decimal that reads back as the same float.
    lines = (f'  "{key}": {json.dumps(value, allow_nan=False)}' for key, value in record.items())
    _replace(Path(path), ("{\n" + ",\n".join(lines) + "\n}\n").encode("ascii"))


def _member_record(member: Family) -> dict[str, Any]:
    family = type(member)
    kept = (name for name in member._batch.form.ranks if name not in family.definition.domains)
    found = member._errors.resolved().found if member._errors else ()
    deviations = zip(family.definition.parameters, found, strict=False)
    notes = {
        "estimated": member._estimated,
        "kept": {name: _written(member.context[name]) for name in kept},
        "deviations": {name: _written(value) for name, value in deviations},
        "columns": _label(member._names or ()),
        "by_row": member._by_row,
    }
    return {
        "family": {
            "name": family.__name__,
            "module": family.__module__,
            "density": family.definition.latex,
        },
        "parameters": {name: _written(member.context[name]) for name in member.parameters},
    } | {key: value for key, value in notes.items() if value}


def _column_record(model: TableMixture, key: Any) -> dict[str, Any]:
    record = {"key": _label(key), **_member_record(model.components[key])}
    if key in model.categories:
        record["categories"] = _label(model.categories[key])
    if key in model.unseen:
        record["unseen"] = _written(model.unseen[key])
    if key in model.by_row:
        record["reads"] = {option: _label(name) for option, name in model.by_row[key].items()}
    return record


def _label(value: Any) -> Any:
    """A name or a category, or a tuple of them, as JSON holds it."""
    if isinstance(value, tuple):
        return [*map(_label, value)]
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if type(value) is int and len(str(value)) >= _LONG:
        return {"integer": str(value)}
    plain = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if plain else str(value)


def _labelled(saved: Any, depth: int = 3) -> Any:
    """Invert `_label`."""
    if isinstance(saved, list) and depth:
        return tuple(_labelled(entry, depth - 1) for entry in saved)
    if isinstance(saved, dict) and isinstance(saved.get("integer"), str):
        return int(saved["integer"])
    if not isinstance(saved, str | int | float):
        raise InputError(f"a name or a category must be text or a number, not {saved!r:.80}")
    return saved


def _written(value: Array) -> dict[str, Any]:
    values: list[Any] = value.reshape(-1).tolist()
    if np.isinf(value).any():  # JSON has no number for the theta of a limit member.
        values = [number if np.isfinite(number) else str(number) for number in values]
    return {"shape": list(value.shape), "values": values}


def _replace(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():  # A pipe or a device must stay what it is.
        path.write_bytes(content)
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".expfam-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as failure:
        raise OSError(failure.errno, failure.strerror, str(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def load(path: str | os.PathLike[str], *, families: Iterable[type[Family]] = ()) -> Any:
    """Read the member or the mixture that `save` wrote. The file runs no code.

    Parameters
    ----------
    path : str or path-like
        The file.
    families : iterable of type
        Your own families' classes, of which the one with the saved name is taken. Otherwise the
        family is sought in the catalog and among imported classes, by its name and its density.

    Returns
    -------
    Family, Mixture or TableMixture
        What was saved.

    Raises
    ------
    InputError
        If the file is damaged, foreign or of a newer format, or its family is unknown.

    Examples
    --------
    >>> ef.save(ef.Poisson(rate=[1, 4]), "rates.json")
    >>> print(ef.load("rates.json").rate)
    [1. 4.]
    """
    offered: list[Any] = [families] if isinstance(families, type) else list(families)
    for family in offered:
        if not (isinstance(family, type) and issubclass(family, Family)):
            raise ArgumentError(
                f"families must be a list of family classes, but it holds {family!r}"
            )
    content = Path(path).read_bytes()
    try:
        record = _parsed(content)
        if record["kind"] == "member":
            return _member(record, offered)
        weights, missing = _array(record["weights"], "weights"), record.get("missing", False)
        if record["kind"] == "mixture":
            return Mixture(_member(record, offered), weights, missing)
        columns = _columns(record["components"], offered)
        return TableMixture(weights=weights, missing=missing, library=record["frames"], **columns)
    except ValueError as failure:
        raise InputError(f"cannot load {os.fspath(path)}: {failure}") from None


def _member(record: dict[str, Any], offered: list[type[Family]]) -> Family:
    family = _family(_table(record["family"], {"name", "module", "density"}, "family"), offered)
    given = _table(record["parameters"], set(family.definition.domains), "parameters")
    member = family(**{name: _array(value, name) for name, value in given.items()})
    if "kept" in record:
        member = _keeping(member, record["kept"])
    names, by_row = (_labelled(record.get(key, [])) for key in ("columns", "by_row"))
    if not isinstance(names, tuple) or len(set(names)) < len(names):
        raise InputError("columns must be a list of different names")
    if not isinstance(by_row, tuple) or not set(by_row) <= family.definition.fixed.keys():
        raise InputError("by_row must list fixed parameters")
    member._with_estimated(_estimated(record.get("estimated", []), family))
    if "deviations" in record:
        parameters = family.definition.parameters
        table = _table(record["deviations"], set(parameters), "deviations")
        found = [_array(table[name], name) for name in parameters]
        member._with_errors(SharedErrors(member.batch_shape, None, (), found).resolved())
    return member._noting(names or None, by_row)


def _columns(records: Any, offered: list[type[Family]]) -> dict[str, Any]:
    """The arguments of `TableMixture` that have an entry for each key."""
    if not (isinstance(records, list) and records and all(isinstance(r, dict) for r in records)):
        raise InputError("components must be a list with a record for each column")
    found: dict[str, Any] = {"components": {}, "categories": {}, "unseen": {}, "by_row": {}}
    for record in records:
        _table(record, _COLUMN_KEYS | (_COLUMN_NOTES & record.keys()), "a column")
        if (key := _labelled(record["key"])) in found["components"]:
            raise InputError(f"the column {key!r:.80} appears twice")
        found["components"][key] = _member(record, offered)
        reads, categories = record.get("reads", {}), record.get("categories", [])
        if not (isinstance(reads, dict) and isinstance(categories, list)):
            raise InputError("a column's reads must be a table, and its categories a list")
        found["by_row"][key] = {option: _labelled(name) for option, name in reads.items()}
        if categories:
            found["categories"][key] = _labelled(categories)
        if "unseen" in record:
            found["unseen"][key] = _array(record["unseen"], "unseen")
    return found


def _parsed(content: bytes) -> dict[str, Any]:
    try:
        record = json.loads(content, object_pairs_hook=_without_repeats, parse_int=_number)
    except (json.JSONDecodeError, UnicodeDecodeError) as failure:
        raise InputError(f"it is damaged, or is not JSON ({failure})") from None
    except RecursionError:
        raise InputError("it is nested too deeply to be from ef.save") from None
    if not isinstance(record, dict) or record.get("library") != _LIBRARY:
        raise InputError(f'it is JSON, but not from ef.save, which writes "library": "{_LIBRARY}"')
    version: Any = record.get("format")
    if not _is_count(version) or version < 1:
        raise InputError("its format must be a positive whole number")
    if version > FORMAT:
        raise InputError(
            f"it has format {version}, which is newer than the format {FORMAT} that this version "
            "reads; upgrade expfam"
        )
    if record.get("kind") not in list(_KEYS):
        raise InputError(f"its kind must be {' or '.join(_KEYS)}")
    optional = _OPTIONAL[record["kind"]] & record.keys() if version > 1 else set()
    if type(record.get("missing", False)) is not bool:
        raise InputError("missing must be true or false")
    return _table(record, _KEYS[record["kind"]] | optional, "the file")


def _keeping(member: Family, saved: Any) -> Family:
    """The member with the blocks that it was built from, which its parameters must round."""
    d, given = member.definition, member._batch.named
    kinds = kept_in(d, saved) if isinstance(saved, dict) else ()
    _table(saved, {name for kind in kinds for name in block_names(d, kind)}, "kept")
    for kind in kinds:
        for name, like in zip(block_names(d, kind), getattr(member, kind), strict=True):
            given[name] = _array(saved[name], name, infinite=True)
            if given[name].shape != like.shape:
                raise InputError(f"{name} must have the shape {like.shape}")
    member = member._of(given)
    if not is_consistent(member._batch):
        raise InputError("its parameters are not those of its kept coordinates")
    return member


def _estimated(names: Any, family: type[Family]) -> list[str]:
    possible = profilable(family.definition) if names else ()
    if not isinstance(names, list) or any(name not in possible for name in names):
        raise InputError("estimated must list fixed parameters that a fit can estimate")
    return names


def _number(text: str) -> int | float:
    """Other tools write whole floats without a point; a long one or -0 must stay a float."""
    return int(text) if len(text) < _LONG and text != "-0" else float(text)


def _is_count(value: Any) -> bool:
    """JSON has one kind of number, so another tool may write 2 as 2.0."""
    return type(value) in (int, float) and 0 <= value < 2**53 and value % 1 == 0


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = {}
    for key, value in pairs:
        if key in table:
            raise InputError(f"the key {key!r:.80} appears twice")
        table[key] = value
    return table


def _table(value: Any, keys: set[str], what: str) -> dict[str, Any]:
    if not isinstance(value, dict) or value.keys() != keys:
        found = f", not {sorted(value)!r:.200}" if isinstance(value, dict) else ""
        raise InputError(f"{what} must have the keys {sorted(keys)}{found}")
    return value


def _array(value: Any, name: str, infinite: bool = False) -> Array:
    table = _table(value, {"shape", "values"}, name)
    shape, values = table["shape"], table["values"]
    # NumPy allows 64 axes.
    if not (isinstance(shape, list) and len(shape) <= 64 and all(map(_is_count, shape))):
        raise InputError(f"the shape of {name} must be a list of lengths")
    shape = [int(length) for length in shape]
    if infinite and isinstance(values, list):
        values = [float(number) if number in ("inf", "-inf") else number for number in values]
    if not isinstance(values, list) or not set(map(type, values)) <= {int, float}:
        raise InputError(f"the values of {name} must be a flat list of numbers")
    if len(values) != prod(shape):
        raise InputError(f"{name} has {len(values)} values, which do not fill the shape {shape}")
    return np.array(values, np.float64).reshape(shape)


def _descendants(base: type[Family]) -> Iterator[type[Family]]:
    for family in base.__subclasses__():
        yield family
        yield from _descendants(family)


def _family(saved: dict[str, Any], offered: list[type[Family]]) -> type[Family]:
    name, module = saved["name"], saved["module"]
    if not all(isinstance(text, str) for text in saved.values()):
        raise InputError("the name, module and density of its family must be text")
    chosen = [family for family in offered if family.__name__ == name]
    if len(chosen) == 1:
        return chosen[0]
    getattr(sys.modules.get(_LIBRARY), name, None)  # The library loads a class when first asked.
    named = chosen or [family for family in _descendants(Family) if family.__name__ == name]
    named = [family for family in named if hasattr(family, "definition")]
    # A family of the catalog keeps its meaning from version to version, however it is typeset.
    alike = [
        family
        for family in named
        if family.definition.latex == saved["density"]
        or (family.__module__ == module and module.startswith(f"{_LIBRARY}."))
    ]
    alike = [family for family in alike if family.__module__ == module] or alike
    if len({family.__module__ for family in alike}) == 1:
        return alike[-1]  # the latest, if its module was imported again
    places = ", ".join(sorted({family.__module__ for family in alike or named}))
    wanted = f"its family {name!r:.80} (from the module {module!r:.80})"
    if alike:
        raise InputError(f"{wanted} could be that of any of {places}; pass one in families=[...]")
    if named:
        raise InputError(
            f"{wanted} has another density than the class of that name in {places}; import the "
            "right module, or pass the class in families=[...]"
        )
    raise InputError(f"{wanted} is not imported; import its module first")
