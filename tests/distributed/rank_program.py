"""One of two gloo ranks, which runs every case and stores what it got."""

import io
import pickle
import runpy
import sys
from contextlib import redirect_stdout
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist
from torch.utils.data import DistributedSampler

import hitmiss as hm
from hitmiss.distributed import gather
from tests.compat.helpers import evaluated
from tests.detection.memory.helpers import as_coco, random_scene
from tests.distributed.helpers import accumulated, random_images, random_samples, without_ids

IMAGES = random_images(5, images=11)


def report(state, **options):
    try:
        return gather(state, **options).compute().to_dict()
    except hm.InputError as error:
        return str(error)


def run_cases(rank):
    uneven = IMAGES[2:] if rank else IMAGES[:2]
    own = accumulated(uneven)
    clash = IMAGES[0][0] | {"boxes": [[0, 0, 1, 1 + rank]], "labels": [0]}
    clash = {name: clash[name] for name in ("image_id", "boxes", "labels")}
    return {
        "uneven": report(own),
        "again": report(own),
        # This would hang if compute waited for the other rank.
        "alone": None if rank else own.compute().to_dict(),
        "empty first": report(accumulated(IMAGES if rank else [])),
        "empty last": report(accumulated([] if rank else IMAGES)),
        "padded": report(accumulated([IMAGES[index] for index in DistributedSampler(IMAGES)])),
        "no ids": report(accumulated(without_ids(uneven))),
        "clash": report(accumulated([(clash, {})])),
        "group": report(own, group=dist.new_group([0])),
    }


def run_classifier_cases(rank):
    def fed(rows, *keywords):
        state = hm.ClassificationAccumulator()
        state.update(**{name: random_samples()[name][rows] for name in ("targets", *keywords)})
        return state

    padded = list(DistributedSampler(random_samples()["ids"]))
    return {
        "counts": report(fed(slice(3, None) if rank else slice(3), "predictions")),
        "scores, one rank empty": report(fed(slice(None) if rank else slice(0), "scores")),
        "ids, padded": report(fed(padded, "scores", "ids")),
    }


def run_geometry_cases(rank):
    scene = random_scene(0)
    keys = list(scene)
    shards = {
        "uneven": keys[2:] if rank else keys[:2],
        "padded": [keys[index] for index in DistributedSampler(keys)],
        "one empty": keys * rank,
    }
    answers = {("evaluator", name): evaluated(scene, shard) for name, shard in shards.items()}
    for geometry in "mask", "keypoints":
        state = hm.DetectionAccumulator(truth=as_coco(scene, geometry)[0], geometry=geometry)
        state.update(predictions={key: scene[key][1] for key in shards["padded"]})
        answers[geometry] = report(state)
    return answers


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), Path(sys.argv[2])
    store = dist.FileStore(str(folder / "store"), 2)
    dist.init_process_group(
        "gloo", store=store, rank=rank, world_size=2, timeout=timedelta(seconds=120)
    )
    answers = run_cases(rank) | run_classifier_cases(rank) | run_geometry_cases(rank)
    # The example finds the group started, and ends it.
    with redirect_stdout(io.StringIO()) as printed:
        runpy.run_path("examples/torch_validation.py", run_name="__main__")
    answers["example"] = printed.getvalue()
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(answers))
