"""Input past a stated limit is refused, by a process that may not use more than 2 GB."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.base.limits import MAX_BOXES_PER_IMAGE, MAX_CLASSES
from tests.formats.helpers import refusal, voc_xml, write

PROGRAM = """
import os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import hitmiss
for path in sys.argv[1:]:
    try:
        print(hitmiss.read_truth(path))
    except hitmiss.InputError as error:
        print(error)
"""


def large_when_unpacked(start, packing=gzip):
    """3 GB of spaces after `start`, as packed streams end to end."""
    return packing.compress(start) + packing.compress(b" " * (1 << 24)) * 192


def tar_start(name):
    member = tarfile.TarInfo(name)
    member.size = 3 << 30
    return member.tobuf()


def large_zip():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.xml", b" " * (70 << 20))
    return packed.getvalue()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_refusals_under_a_memory_cap(tmp_path):
    entities = '<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><annotation>&y;</annotation>'
    files = {
        "deep.json": ('{"annotations": [], "x": ' + "[" * 2_000_000, "nested"),
        "deep_results.json": ('[{"bbox": [0, 0, 1, 1], "x": ' + "[" * 2_000_000, "nested"),
        "deep.xml": ("<annotation>" + "<a>" * 5_000_000, "nested"),
        "deep.yaml": ("names: " + "[" * 100_000, "nested"),
        "entities.xml": (entities, "entities"),
        "large.json.gz": (large_when_unpacked(b'{"annotations": ['), "100 times"),
        "large_results.json.gz": (large_when_unpacked(b"["), "100 times"),
        "blank.gz": (large_when_unpacked(b""), "100 times"),
        "large.tar.gz": (large_when_unpacked(tar_start("a.xml")), "100 times"),
        "padded.tar.gz": (large_when_unpacked(tar_start("a.jpg")), "100 times"),
        "large.json.xz": (large_when_unpacked(b"[", lzma), "100 times"),
        "large.json.bz2": (large_when_unpacked(b"[", bz2), "100 times"),
        "large.tar.xz": (large_when_unpacked(tar_start("a.jpg"), lzma), "100 times"),
        "large.tar.bz2": (large_when_unpacked(tar_start("a.jpg"), bz2), "100 times"),
        "large.zip": (large_zip(), "100 times"),
        "digits.txt": ("cat,0,0,9,9\ncat,0,0,9," + "9" * 130_000 + "x", "line 2"),
        "crowded.txt": ("cat 0 0 9 9\n" * (MAX_BOXES_PER_IMAGE + 1), f"{MAX_BOXES_PER_IMAGE:,}"),
    }
    paths = [write(tmp_path / name, content) for name, (content, _) in files.items()]
    command = [sys.executable, "-c", PROGRAM, *paths]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.decode().splitlines()
    for line, (name, (_, cause)) in zip(lines, files.items(), strict=True):
        assert name in line
        assert cause in line


def test_nesting_below_the_limit_is_read(tmp_path):
    xml = voc_xml([("cat", [0, 0, 1, 1])], "<a>" * 90 + "</a>" * 90)
    assert len(hm.read_truth(write(tmp_path / "a.xml", xml))) == 1


def test_too_many_classes():
    labels = np.arange(MAX_CLASSES + 1)
    message = refusal(hm.Boxes, images=labels, labels=labels, boxes=np.zeros((len(labels), 4)))
    assert "100,000" in message
