"""One batch as training loops hold it: tensors, empty images, and mistakes."""

import gc
import weakref

import numpy as np
import pytest

import hitmiss as hm
from tests.distributed.helpers import accumulated, random_images, single_run

TARGET = {"image_id": 7, "boxes": [[0, 0, 10, 10]], "labels": [1]}


FOUND = {"boxes": [[0, 0, 10, 10]], "labels": [1], "scores": [0.9]}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def converted(images, convert):
    return [
        tuple({name: convert(values) for name, values in side.items()} for side in pair)
        for pair in images
    ]


@pytest.mark.parametrize("precision", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.slow
def test_tensors_of_any_precision_with_gradients(torch, precision):
    def to_tensor(values):
        tensor = torch.as_tensor(values)
        if not tensor.is_floating_point():
            return tensor
        return tensor.to(getattr(torch, precision)).requires_grad_() * 1

    tensors = converted(random_images(0), to_tensor)
    exact = converted(tensors, lambda tensor: tensor.detach().double().numpy()[()])
    assert accumulated(tensors).compute().to_dict() == single_run(exact).to_dict()


def test_half_precision_areas_do_not_overflow():
    big = np.array([[0, 0, 1000, 1000]], np.float16)
    result = accumulated([(TARGET | {"boxes": big}, FOUND | {"boxes": big})]).compute()
    assert result.summary["ap_large"] == pytest.approx(1)


@pytest.mark.slow
def test_tensors_are_fetched_from_their_device(torch):
    class OnDevice(torch.Tensor):
        """Refuses NumPy until it is moved, as a GPU's tensor does."""

        def numpy(self, *_, **__):
            raise TypeError("Use Tensor.cpu() to copy the tensor to host memory first.")

        __array__ = numpy

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    images = random_images(1)
    tensors = converted(images, lambda values: torch.as_tensor(values).as_subclass(OnDevice))
    assert accumulated(tensors).compute().to_dict() == single_run(images).to_dict()


@pytest.mark.slow
def test_no_tensor_is_kept(torch):
    tensors = converted(random_images(2), torch.as_tensor)
    watched = [weakref.ref(tensor) for pair in tensors for side in pair for tensor in side.values()]
    state = accumulated(tensors)
    del tensors
    gc.collect()
    assert all(reference() is None for reference in watched)
    assert len(state.compute().images) == 12


@pytest.mark.slow
def test_torchvision_ids_and_empty_tensors(torch):
    empty = {"boxes": torch.empty(0, 4), "labels": torch.tensor([]), "scores": torch.empty(0)}
    result = accumulated([(TARGET | {"image_id": torch.tensor([7])}, empty)]).compute()
    assert (result.images, result.summary["ap"]) == ([7], 0)


@pytest.mark.parametrize(
    "empty",
    [
        {},
        {"boxes": []},
        {"boxes": [], "labels": [], "scores": []},
        {"boxes": np.zeros((0, 4)), "labels": np.zeros(0), "scores": np.zeros(0)},
        {"boxes": np.zeros((1, 0)), "labels": np.zeros(0), "scores": np.zeros(0)},
    ],
)
def test_every_way_to_say_no_boxes(empty):
    matrix = accumulated([(TARGET, empty), (empty | {"image_id": 8}, FOUND)]).compute().confusion()
    assert matrix.counts.tolist() == [[0, 1], [1, 0]]


def test_labels_may_be_text_and_other_keys_are_left_alone():
    more = {"labels": ["猫"], "embeddings": object()}
    assert accumulated([(TARGET | more, FOUND | more)]).compute().confusion()["猫"].tp == 1


@pytest.mark.parametrize(
    ("target", "found", "message"),
    [
        (FOUND, TARGET, "'scores'.*swapped"),
        ({"bbox": []}, FOUND, r"targets\[1\].*'boxes'.*'bbox'"),
        (TARGET, FOUND | {"scores": [np.nan]}, r"predictions\[1\] .*7.*scores, index 0"),
        (TARGET, FOUND | {"boxes": [[0, 0, np.inf, 1]]}, "boxes, index 0.*inf"),
        (TARGET, FOUND | {"boxes": [[0, 0, 1, 1, 0.9]]}, r"boxes.*\(N, 4\).*\(1, 5\)"),
        (TARGET, FOUND | {"labels": [1, 2]}, r"labels.*\(2,\).*1 box"),
        (TARGET, FOUND | {"labels": [0.9]}, r"labels.*0\.9"),
        (TARGET | {"iscrowd": [2]}, FOUND, "iscrowd, index 0: 2"),
        (TARGET, FOUND | {"image_id": 8}, r"targets\[1\].*7.*predictions\[1\].*8"),
        (TARGET | {"image_id": [7, 7]}, FOUND, "image_id"),
    ],
)
def test_a_bad_image_is_named_and_its_batch_left_out(target, found, message):
    state = hm.DetectionAccumulator()
    with pytest.raises(hm.InputError, match=message):
        state.update(targets=[TARGET | {"image_id": 1}, target], predictions=[FOUND, found])
    assert state.compute().images == []


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (TARGET, "targets.*'image_id'"),
        ([[1]], r"targets.*list\.$"),
        ([TARGET] * 2, "2 targets.*1 image"),
    ],
)
def test_each_side_is_a_list_with_one_dict_per_image(targets, message):
    with pytest.raises(hm.InputError, match=message):
        hm.DetectionAccumulator().update(targets=targets, predictions=[FOUND])
