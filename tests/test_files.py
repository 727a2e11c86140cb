import os

import pytest

from robust_ext import files


def write(path, content, then=None):
    with files.replacing(path) as stream:
        stream.write(content)
        if then:
            raise then


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "fit.npz"
    write(path, b"old")
    with pytest.raises(KeyboardInterrupt):
        write(path, b"half", then=KeyboardInterrupt)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="needs links and file modes")
def test_links_and_permissions_survive(tmp_path):
    path, link = tmp_path / "fit.npz", tmp_path / "latest.npz"
    write(path, b"old")
    path.chmod(0o600)
    link.symlink_to(path)
    write(link, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o600, True)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        write(tmp_path / "nowhere" / "fit.npz", b"")
