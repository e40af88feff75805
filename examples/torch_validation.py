"""A PyTorch validation loop, on a stand-in data set and model.

One process:  python examples/torch_validation.py
Several:      torchrun --nproc-per-node 2 examples/torch_validation.py
"""

import os

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler

import hitmiss as hm
from hitmiss.distributed import gather


def make_sample(image_id):
    """Two squares on black, each in the colour channel of its class."""
    image = torch.zeros(2, 64, 64)
    boxes = torch.tensor([[4, 4, 14, 14], [20, 20, 50, 50]]) + image_id % 10
    for channel, (left, top, right, bottom) in zip(image, boxes, strict=True):
        channel[top:bottom, left:right] = 0.5 + image_id / 100
    return image, {"image_id": image_id, "boxes": boxes, "labels": torch.tensor([0, 1])}


def model(images):
    """Answers as a torchvision detector does, with a box a pixel short of each square."""
    outputs = []
    for image in images:
        lit = [channel.nonzero().flip(1) for channel in image]
        boxes = torch.stack([torch.cat([pixels.amin(0), pixels.amax(0)]) for pixels in lit])
        outputs.append({"boxes": boxes, "labels": torch.arange(2), "scores": image.amax((1, 2))})
    return outputs


def main():
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
    dataset = [make_sample(image_id) for image_id in range(25)]
    # The sampler repeats an image to even out the ranks; its image_id makes it count once.
    sampler = DistributedSampler(dataset, shuffle=False) if dist.is_initialized() else None
    loader = DataLoader(dataset, batch_size=4, sampler=sampler, collate_fn=list)

    state = hm.DetectionAccumulator(names=["small square", "large square"])
    for batch in loader:
        images, targets = zip(*batch, strict=True)
        state.update(targets=targets, predictions=model(images))
    result = gather(state).compute()

    if os.environ.get("RANK", "0") == "0":
        print(result)
        print(result.to_flat_dict(prefix="val/"))
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
