"""Outputs and temporary files in awkward places."""

import errno
import os
import re
import stat
import sys
import tempfile
from pathlib import Path

import pytest

import hitmiss as hm
from hitmiss.distributed.dask.tasks import running_on
from hitmiss.report.files import Staging

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIR = EXAMPLES / "truth.json", EXAMPLES / "predictions.json"

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")


@pytest.fixture
def loop(tmp_path):
    (tmp_path / "loop").symlink_to("back")
    (tmp_path / "back").symlink_to("loop")
    return tmp_path / "loop"


@posix_only
@pytest.mark.parametrize("below", ["", "deeper/name"])
@pytest.mark.parametrize("flag", ["--json", "--csv", "--plots", "--html"])
def test_an_output_that_is_a_loop_of_links(cli, loop, flag, below):
    run = cli("detection", *PAIR, flag, loop / below)
    assert (run.code, run.err.count("\n")) == (2, 1)
    assert f"cannot be written ({os.strerror(errno.ELOOP)})" in run.err
    assert sorted(path.name for path in loop.parent.iterdir()) == ["back", "loop"]


@posix_only
def test_a_loop_of_links_anywhere_else(cli, loop):
    with pytest.raises(hm.InputError, match="cannot be written"):
        hm.evaluate_detection(*PAIR).to_html(loop)
    for arguments in ([loop, PAIR[1]], [*PAIR, "--names", loop], [*PAIR, "--images", loop]):
        run = cli("detection", *arguments, "--html", loop.with_name("report.html"))
        assert (run.code, str(loop) in run.err) == (2, True)


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(cli, tmp_path, mode):
    paths = [tmp_path / name for name in ("report.json", "summary.csv", "real.csv")]
    for path in paths:
        path.touch()
        path.chmod(mode)
        os.utime(path, (0, 0))
    (tmp_path / "roc.csv").symlink_to("real.csv")
    assert cli("detection", *PAIR, "--json", paths[0], "--csv", tmp_path).code == 0
    for found in map(Path.stat, paths):
        assert (stat.S_IMODE(found.st_mode), found.st_size > 0) == (mode, True)
        assert found.st_mtime > 0
    assert (tmp_path / "roc.csv").is_symlink()


@posix_only
def test_a_private_file_is_private_while_it_is_written(tmp_path):
    (tmp_path / "usual").touch()
    (tmp_path / "old").touch(mode=0o600)
    with Staging() as staging:
        assert stat.S_IMODE(staging.path(tmp_path / "old").stat().st_mode) == 0o600
        staging.path(tmp_path / "new").touch()
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_nothing_is_replaced_if_a_temporary_file_has_gone(tmp_path):
    staging = Staging()
    staging.path(tmp_path / "first").touch()
    staging.path(tmp_path / "second")
    with pytest.raises(hm.InputError, match="second: cannot be written"), staging:
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failing", ["decoded.csv", "tidy.csv", "the folder"])
def test_a_failed_scratch_write_names_the_temporary_folder(cli, tmp_path, monkeypatch, failing):
    (table := tmp_path / "labels.csv").write_text("truth,predicted\n\na,a\n", encoding="utf-8")
    (scratch := tmp_path / "scratch").mkdir()
    opened = Path.open

    def on_a_full_disk(path, *arguments, **keywords):
        if path.name == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return opened(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", on_a_full_disk)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch / "gone" if " " in failing else scratch))
    run = cli("classification", table)
    assert (run.code, "labels.csv" in run.err, list(scratch.iterdir())) == (2, False, [])
    assert run.err.startswith(f"error: {scratch}")
    assert "TMPDIR" in run.err


def test_a_cluster_s_full_disk_is_no_fault_of_the_input():
    with pytest.raises(hm.InputError, match="temporary"), running_on(None):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_reused_folder_names_what_is_left_of_an_earlier_run(cli, tmp_path):
    scores, labels = tmp_path / "scores.csv", tmp_path / "examples.csv"
    scores.write_text("truth,score\n0,0.1\n1,0.9\n0,0.6\n", encoding="utf-8")
    (tmp_path / "own.svg").write_text("<svg/>", encoding="utf-8")
    (tmp_path / "own.pdf").write_text("%PDF", encoding="utf-8")
    flags = "--csv", tmp_path, "--plots", tmp_path
    assert cli("classification", scores, *flags).err.count("[stale-files]") == 0
    earlier = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    # Neither this run's input nor a file that hitmiss did not write is stale.
    labels.write_text("truth,predicted\n0,0\n1,1\n0,1\n", encoding="utf-8-sig")
    second = cli("classification", labels, *flags)
    stale = set(re.findall(r"'(\w+\.\w+)'", second.err))
    plots = ("pr", "score", "roc", "ap", "reliability")
    assert (second.code, str(tmp_path) in second.err) == (0, True)
    assert stale == {f"{kind}.{suffix}" for kind in plots for suffix in ("png", "svg", "pdf")} | {
        *("calibration.csv", "curves.csv", "roc.csv")
    }
    assert all((tmp_path / name).read_bytes() == earlier[name] for name in stale)


def test_the_same_outputs_again_leave_nothing_stale(cli, tmp_path):
    for _ in range(2):
        assert "stale" not in cli("detection", *PAIR, "--csv", tmp_path / "tables").err
