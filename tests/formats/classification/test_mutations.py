"""A damaged file gives a result or an InputError, and never anything else."""

import io
import os
import random

import numpy as np
import pandas as pd
import pytest

import hitmiss as hm
from tests.classification.helpers import quick_and_full

TRIALS = int(os.environ.get("HITMISS_MUTATIONS", "16"))
PIECES = [*(bytes([byte]) for byte in b'\0\n\r\t ",;|-.09e\xff'), b"nan", b"1e999", b"9" * 30, b""]
FRAME = pd.DataFrame({"id": list("abcd"), "label": [1, 0, 2, 1], "pred": [1, 2, 2, 0]})
FRAME[["p0", "p1", "p2"]] = np.arange(12).reshape(4, 3) / 16


def written(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


SAMPLES = {
    "table.csv": (FRAME.to_csv(index=False).encode(), "table"),
    "table.parquet": (written(FRAME.to_parquet), "table"),
    "table.xlsx": (written(FRAME.to_excel), "table"),
    "joined.csv": (FRAME.drop(columns="label").to_csv(index=False, sep=";").encode(), "model"),
    "labels.txt": (b"label\n1\n0\n2\n1\n", "model"),
    "scores.txt": (b"0.1 0.2 0.7\n" * 4, "model"),
    "scores.npy": (written(lambda file: np.save(file, np.eye(4, 3))), "model"),
    "labels.npy": (written(lambda file: np.save(file, list("abca"))), "both"),
    "names.txt": ("猫\nstop sign\n猫\n".encode(), "both"),
    "paths.txt": (b"x/a.jpg 1\nx/b.jpg 0\nx/c.jpg 2\nx/d.jpg 1\n", "both"),
    "scored.txt": (b"a.jpg .1 .2 .7\nb.jpg .6 .2 .2\nc.jpg 0 1 0\nd.jpg 0 0 1\n", "model"),
    "confident.txt": (b"a.jpg,1,0.5\nb.jpg,0,0.7\nc.jpg,2,0.9\nd.jpg,2,0.4\n", "model"),
    "lists.txt": (b"a.jpg 1 2\nb.jpg\nc.jpg 2 0\n", "lists"),
    "lists.csv": (b"id,tags\na,1 2\nb,\nc,2 0\n", "lists"),
    "printed.txt": (b"[[5 1]\n [2 7]]\n", "matrix"),
    "matrix.csv": (b",a,b,All\na,5,1,6\nb,2,7,9\n", "matrix"),
}


def mutated(content, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(content) + 1)
        piece = chance.choice([*PIECES, content[start : start + 12], chance.randbytes(1)])
        end = start + chance.choice([0, 1, len(piece), len(piece), 8, len(content)])
        content = content[:start] + piece + content[end:]
    return content


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("trials", quick_and_full(3, TRIALS))
def test_mutations(write, name, trials):
    content, use = SAMPLES[name]
    truth, chance = write(FRAME[["id", "label"]].to_csv(index=False), "t.csv"), random.Random(name)
    messages = []
    for trial in range(trials):
        path = write(mutated(content, chance) if trial else content, name)
        paths = {"model": (truth, path), "table": (path,), "matrix": (path,)}.get(use, (path, path))
        options = {"matrix": {"matrix": True}, "lists": {"label_separator": " "}}.get(use, {})
        try:
            report = hm.evaluate_classification(*paths, **options).to_dict()
        except hm.InputError as error:
            assert trial, "the undamaged file must read"
            messages.append(str(error))
        else:
            assert 0 <= report["accuracy"] <= 1
    assert messages or trials < TRIALS
    assert [message for message in messages if name not in message] == []
