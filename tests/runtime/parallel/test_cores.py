"""The number of threads follows the affinity, the quota and the environment."""

import os

import pytest

from expfam_runtime.parallel import cores


@pytest.mark.parametrize(
    ("own", "openmp", "quota", "expected"),
    [
        ("", "", None, 16),
        ("", "1", None, 1),
        ("", "4,2", None, 4),
        ("", "64", None, 16),
        ("", "0", None, 16),
        ("", "auto", 3, 3),
        ("20", "1", 3, 20),
    ],
)
def test_the_least_limit_counts_unless_ours_is_set(own, openmp, quota, expected, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    monkeypatch.setenv("EXPFAM_NUM_THREADS", own)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert cores.thread_count() == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, None),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu.max": "150000 100000"}, 2),
        ({"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
    ],
)
def test_both_versions_of_control_groups_are_read(files, expected, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": "0::/a/b"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cores.cpu_quota(str(tmp_path)) == expected
