import pytest


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes exactly as given, in a folder whose name would trouble a glob."""
    folder = tmp_path / "结果 [1]'s"
    folder.mkdir()

    def save(content, name="table.csv", encoding="utf-8"):
        path = folder / name
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return save
