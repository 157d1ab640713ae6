"""The only calls of llvmlite, and the addresses of the C functions that machine code calls."""

import ctypes
import re
import sys
from functools import cache
from typing import Any

from expfam_runtime import store
from expfam_runtime.parallel import forks

_ADDRESS = re.compile(r"inttoptr \(i64 (\d+) to ptr\)")


def pointer(address: int) -> str:
    """Return an address as a constant."""
    return f"inttoptr (i64 {address} to ptr)"


@cache
def _host(binding: Any) -> tuple[Any, Any, str]:
    """A compiler for this processor, a linker, and all but the text that decides their output."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple = binding.get_process_triple()
    options = {
        "cpu": binding.get_host_cpu_name(),
        "features": binding.get_host_cpu_features().flatten(),
        "opt": 1,  # The graph is already simplified and hoisted, so higher levels only take longer.
        "jit": True,
    }
    machine, owned = (
        binding.Target.from_triple(triple).create_target_machine(**options) for _ in range(2)
    )
    binding.check_jit_execution()
    linker = binding.create_mcjit_compiler(binding.parse_assembly(""), owned)
    return machine, linker, repr((binding.llvm_version_info, triple, options))


@cache
def compiled(text: str) -> int:
    """Compile a module that defines `@main`, and return that function's address.

    The addresses in the text become symbols, so that the machine code serves later processes too.

    Raises:
        ImportError: without llvmlite.
        OSError: if the system forbids new machine code.
    """
    from llvmlite import binding

    names: dict[str, str] = {}
    text = _ADDRESS.sub(lambda m: "@" + names.setdefault(m[1], f"expfam.{len(names)}"), text)
    text += "".join(f"\n@{name} = external global [0 x i8]" for name in names.values())
    with forks.indivisible:
        machine, linker, target = _host(binding)
    key = store.digest((target + text).encode())
    if (code := store.read(key)) is None:
        text = text.replace("@main(", f"@loop.{key}(")
        with forks.indivisible, binding.parse_assembly(text) as module:
            module.data_layout = str(machine.target_data)
            code = machine.emit_object(module)
        store.write(key, code)
    with forks.indivisible:
        for address, name in names.items():
            binding.add_symbol(name, int(address))
        linker.add_object_file(binding.ObjectFileRef.from_data(code))
        linker.finalize_object()
        return int(linker.get_function_address(f"loop.{key}"))


@cache
def c_address(name: str) -> int:
    """Return the address of a function of Python's C interface, or of the C library."""
    library: Any = ctypes.pythonapi
    if not name.startswith("Py"):
        library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def capsule_address(capsule: object, name: bytes) -> int | None:
    """Return the pointer in a capsule, if the capsule has this name."""
    for function, result in (("IsValid", ctypes.c_int), ("GetPointer", ctypes.c_void_p)):
        prototype = ctypes.PYFUNCTYPE(result, ctypes.py_object, ctypes.c_char_p)
        if not (found := prototype((f"PyCapsule_{function}", ctypes.pythonapi))(capsule, name)):
            return None
    return int(found)
