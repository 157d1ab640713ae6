"""The only calls of llvmlite, and the addresses of the C functions that machine code calls."""

import ctypes
import sys
from functools import cache
from itertools import count
from typing import Any

from expfam_runtime.parallel import forks

_numbers = count()


@cache
def _engine(binding: Any) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        opt=1,  # The graph is already simplified and hoisted, so higher levels only take longer.
        jit=True,
    )
    binding.check_jit_execution()
    return binding.create_mcjit_compiler(binding.parse_assembly(""), machine)


@cache
def compiled(text: str) -> int:
    """Compile a module that defines `@main`, and return that function's address.

    Raises:
        ImportError: without llvmlite.
        OSError: if the system forbids new machine code.
    """
    from llvmlite import binding

    with forks.indivisible:
        engine, name = _engine(binding), f"main{next(_numbers)}"
        with binding.parse_assembly(text.replace("@main(", f"@{name}(")) as module:
            engine.add_module(module)
            engine.finalize_object()
            address: int = engine.get_function_address(name)
            engine.remove_module(module)  # The machine code stays.
    return address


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
