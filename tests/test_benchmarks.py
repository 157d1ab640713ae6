"""The benchmark's bookkeeping, with costs that are given, not measured."""

import numpy as np

from benchmarks import report
from benchmarks.harness import Case, Settings, Suite, close, extra_bytes, measure

COSTS = {"expfam": 2e-6, "slow": 32e-6, "fast": 8e-6, "wrong": 1e-9, "jitted": 1e-6}
SUITE = Suite("suite", "method", iter, lambda works, _: {name: COSTS[name] for name in works})


def result(*peers):
    works = {name: (lambda: 2.0) if name == "wrong" else (lambda: 1.0) for name in peers}
    case = Case("Family", "work", lambda: 1.0, works, close(1e-9), apart={"jitted": lambda: 1.0})
    return measure(SUITE, case, Settings())


def test_the_ratio_is_to_the_fastest_peer_that_agrees():
    measured = result("slow", "fast", "wrong")
    assert measured.ratio == 4
    assert measured.differing == ("wrong",)


def test_answers_of_another_shape_do_not_agree():
    assert not close(1e-9)(np.ones(3), np.ones((3, 1)))


def test_the_report_has_the_geometric_mean_and_a_chart(tmp_path):
    results = [result("slow"), result("fast"), result("wrong")]
    table = report.markdown(results, Settings())
    assert "| suite | Family | work | 2 µs | 32 µs |  | 16× | 1 µs | 0.5× |" in table
    assert "| **8×** |  | **0.5×** |" in table
    assert "wrong gave another answer" in table
    report.chart(results, tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_extra_memory_counts_a_temporary_and_not_the_result():
    peaks = extra_bytes({"copy": lambda: np.ones(10**6).copy()}, Settings())
    assert 8e6 <= peaks["copy"] < 8.1e6
