import os
import sys

import pytest

from cbir._util.mapping import map_file


@pytest.mark.skipif(sys.platform == "win32", reason="it lists no descriptors")
def test_mapped_files_hold_no_descriptors_and_outlive_their_names(tmp_path):
    (path := tmp_path / "file").write_bytes(content := os.urandom(10_000))
    before = len(os.listdir("/dev/fd"))
    maps = [map_file(path) for _ in range(300)]
    assert len(os.listdir("/dev/fd")) < before + 100
    path.unlink()
    assert all(mapped[:] == content for mapped in maps)
    with pytest.raises(TypeError):
        maps[0][0] = 1
