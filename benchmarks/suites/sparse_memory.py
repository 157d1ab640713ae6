"""The memory that mixtures of sparse counts take beyond their input."""

from benchmarks.harness import Suite, extra_bytes
from benchmarks.suites.sparse import cases

SUITE = Suite(
    "sparse_memory",
    "the peak that `tracemalloc` sees in the cases of `sparse`. A dense copy of the largest matrix "
    "would take 26 GB.",
    cases,
    meter=extra_bytes,
    unit="B",
)
