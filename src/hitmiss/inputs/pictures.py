"""Finding the picture of each image or sample in a folder, for reports."""

from collections.abc import Callable, Iterable
from pathlib import Path

from hitmiss.base.categorical import Key
from hitmiss.base.names import find_images
from hitmiss.formats.io.images import list_images
from hitmiss.formats.origin import PathLike


class PictureFolder:
    """The image files below a folder, which is listed at once."""

    def __init__(self, folder: PathLike) -> None:
        self.files = list_images(Path(folder))
        self.path = Path(folder).absolute()
        self.name = str(folder)
        """As the user wrote it, for messages."""

    def find(
        self, keys: Iterable[Key], image_name: Callable[[str], str] | None = None
    ) -> dict[Key, str]:
        """Give each key the one file that is named like it, relative to `path`.

        A key is a file's name, with or without folders and extension, or a number such as the 0 of
        `0.png`. The keys that fit no file are tried again by `image_name`, on both sides.
        """
        names = {key: key for key in keys}
        found = find_images(names, self.files)
        if image_name is None:
            return found
        file_of = {image_name(file): file for file in self.files}
        rest: dict[Key, Key] = {key: image_name(str(key)) for key in names if key not in found}
        found_again = find_images(rest, list(file_of))
        return found | {key: file_of[name] for key, name in found_again.items()}
