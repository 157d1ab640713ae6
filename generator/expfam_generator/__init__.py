"""The compiler from cards to verified modules and flash cards. Start reading at `driver`."""

import os

# sympy picks its integers when it is first imported, and prefers python-flint's, which the runtime
# installs. With Python's own, the derivation takes the same route on every machine.
os.environ["SYMPY_GROUND_TYPES"] = "python"
