import pytest


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """An empty working folder, an empty cache, and no pool unless a test asks for one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EXPFAM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "1")
