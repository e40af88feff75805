"""A result whose items are images: a detector's, or a segmenter's."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError
from hitmiss.base.name_pairs import NameList, find_keys, values_by_key
from hitmiss.metrics.subsets import by_group, is_mask, listed
from hitmiss.results.itemized import ItemizedResult


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ImageResult(ItemizedResult):
    """Slices and groups, for a task that can evaluate some of its images."""

    @property
    @abstractmethod
    def images(self) -> list[Key]:
        """The truth's image ids."""

    def slice(self, images: Iterable[Key]) -> Self:
        """The evaluation of some of the images.

        Args:
            images: Their ids or file names.

        Returns:
            A full result, as if the other images had never been there.
        """
        wanted = listed(images, "image", len(self.images))
        if is_mask(wanted):
            raise InputError(
                "slice takes image ids or file names, not a mask. List the images to keep."
            )
        names = NameList(dict.fromkeys(map(self._respelled, wanted.values)), "slice")
        found = set(find_keys(self._image_names, names))
        return self._on_images([index for index, key in enumerate(self.images) if key in found])

    def group_by(
        self, groups: Mapping[Any, Hashable] | Callable[[Key], Hashable]
    ) -> dict[Any, Self]:
        """An evaluation for each value of an image attribute, such as the camera.

        Args:
            groups: A dict of image (id or file name) to value, or a function of the image id.
                Images that a dict leaves out form the group None.

        Returns:
            Value to full result.
        """
        images = self.images
        if isinstance(groups, Mapping):
            by_name = {self._respelled(name): value for name, value in groups.items()}
            values = map(values_by_key(self._image_names, by_name, "groups").get, images)
        elif callable(groups):
            values = map(groups, images)
        else:
            raise InputError(
                "group_by takes a dict of image to value, or a function of the image id, not a "
                f"{type(groups).__name__}. For a series indexed by image, give its to_dict()."
            )
        return by_group(values, self._on_images)

    @property
    @abstractmethod
    def _image_names(self) -> NameList:
        """The images, with their file names if those differ."""

    @abstractmethod
    def _on_images(self, positions: list[int]) -> Self:
        """The result of the images at these positions, which rise."""

    def _respelled(self, name: Any) -> Any:
        """A name that the user gave, as the task would write it."""
        return name
