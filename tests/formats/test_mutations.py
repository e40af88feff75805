"""However a file is damaged, the outcome is a result or an error that names a file."""

import os
import random
import re
import shutil

import pytest

import hitmiss as hm
from tests.formats import helpers

ROUNDS = int(os.environ.get("HITMISS_MUTATIONS", "60"))
ODD_VALUES = (
    *(b"", b"NaN", b"-inf", b"1e999", b"1e300", b"-1", b"0", b"null", b"true", b"[]", b"{}", b'""'),
    *(b"9" * 30, b"9" * 5000, b"1,5", b'"', b"<", b"&x;", b"\0", b"\xff", b"\n", b"..", b"\\ud800"),
    *("猫".encode(), "²".encode()),
)
TOKEN = re.compile(rb'"[^"]*"|[\w.]+')


def mutated(content, generator):
    at = generator.randrange(len(content))
    token = generator.choice(list(TOKEN.finditer(content)))
    odd = generator.choice(ODD_VALUES)
    return generator.choice(
        [
            content[:at],
            content[:at] + content[at + generator.randint(1, 12) :],
            content[:at] + odd + content[at:],
            content[:at] + bytes([generator.randrange(256)]) + content[at + 1 :],
            content + content[at:],
            *[content[: token.start()] + odd + content[token.end() :]] * 5,
        ]
    )


def packed(kind):
    def write(folder, scored=False):
        inner = helpers.voc(folder.with_name("unpacked"), scored)
        return folder / shutil.make_archive(folder / "voc", kind, inner)

    write.__name__ = kind
    return write


@pytest.mark.parametrize(
    "writer", [*helpers.WRITERS, *helpers.PRESETS, *map(packed, ("zip", "gztar", "tar"))]
)
@pytest.mark.parametrize("scored", [False, True])
def test_damage_gives_a_result_or_an_input_error(tmp_path, writer, scored):
    generator = random.Random(f"{writer.__name__} {scored}")
    source = writer(tmp_path / "damaged", scored)
    other = hm.read_truth(helpers.coco(tmp_path)) if scored else helpers.exact_predictions()
    files = sorted(path for path in (tmp_path / "damaged").rglob("*") if path.is_file())
    refusals = []
    for _ in range(ROUNDS // (4 if source.suffix == ".csv" else 1)):
        file = generator.choice(files)
        whole = file.read_bytes()
        file.write_bytes(mutated(whole, generator))
        try:
            sides = (other, source) if scored else (source, other)
            hm.evaluate_detection(*sides, image_size=helpers.SIZE).to_dict()
        except hm.InputError as error:
            refusals.append(str(error))
        file.write_bytes(whole)
    assert refusals
    assert [message for message in refusals if str(tmp_path) not in message] == []
    assert max(map(len, refusals)) < 1500
