"""The folder in which output is drafted."""

from expfam_generator.scratch import scratch_folder


def test_it_has_the_permissions_of_any_new_folder_and_is_removed(tmp_path):
    (plain := tmp_path / "plain").mkdir()
    with scratch_folder(tmp_path) as folder:
        (folder / "draft").touch()
        assert folder.stat().st_mode == plain.stat().st_mode
    assert list(tmp_path.iterdir()) == [plain]
