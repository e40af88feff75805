"""Paths as reports give them: with only the folders that tell them apart.

Reports are mailed, and folders name people, customers and projects. Errors, the warnings on
standard error, and a result's own tables and warnings keep whole paths.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from hitmiss.base.errors import InputWarning

ITEM_COLUMNS = ("image", "file_name", "sample")
"""The columns of a table that name an image or a sample, perhaps by its path."""

_SEPARATOR = re.compile(r"[/\\]+")
_ROOT = r"[/\\~]|\.\.[/\\]|[A-Za-z][\w+]*:[/\\]"
"""How a path starts that leads out of the data set, or an address."""
_OUTSIDE = re.compile(_ROOT)
_FILE = re.compile(rf"(?:{_ROOT}).*|.*[/\\].*\.[A-Za-z]\w{{0,4}}")
_NO_BARE_PATH = re.compile(r"""\A(?:['"{\[]|--|\w+=)|[^./\\][.?]\Z""")
"""Quoted names, an option, or a sentence."""
_WORD = re.compile(r"""(?<=')[^' ,][^']*(?=')|(?<=")[^" ,:][^"]*(?=")|[^\s'"]*[^\s'",.:;)]""")


def shortest_endings(paths: Iterable[str]) -> dict[str, str]:
    """Give each path its last part, with the fewest folders that tell it from its namesakes.

    >>> list(shortest_endings(["/me/a.json", "/me/1/out/b.json", "/me/2/out/b.json"]).values())
    ['a.json', '1/…/b.json', '2/…/b.json']
    """
    namesakes: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for path in paths:
        *folders, name = _SEPARATOR.split(path.rstrip("/\\"))
        namesakes[name][path] = tuple(folders)
    return {
        path: "/".join([*folders, name]) or path
        for name, alike in namesakes.items()
        for path, folders in zip(alike, _telling_folders(list(alike.values())), strict=True)
    }


def short_item_names(*columns: Iterable[object]) -> dict[str, str]:
    """Map the names of all images or samples to shorter ones, where they have any.

    Inside a data set, a folder says where to find an image, so only those that all share go.
    Each column has all the ids, or all the file names.

    >>> short_item_names(["me/cat/1.jpg", "me/dog/2.jpg"]), short_item_names(["/me/cat/1.jpg"])
    ({'me/cat/1.jpg': 'cat/1.jpg', 'me/dog/2.jpg': 'dog/2.jpg'}, {'/me/cat/1.jpg': '1.jpg'})
    """
    short: dict[str, str] = {}
    for names in columns:
        texts = [name for name in names if isinstance(name, str)]
        shared = os.path.commonprefix(texts)  # noqa: RUF071
        length = 1 + max(map(shared.rfind, "/\\"))
        if any(map(_OUTSIDE.match, texts)):
            short |= shortest_endings(texts)
        # A date may have slashes too.
        elif any(map(str.isalpha, shared[:length])):
            short |= {text: text[length:] for text in texts}
    return short


def without_folders(warnings: Sequence[InputWarning]) -> list[InputWarning]:
    """Shorten the paths in warnings.

    A message quotes names from the data, so a bare field with a slash is a path. Inside any other
    field, a path is what starts at a root or ends in a file's extension.
    """
    fields = (text for warning in warnings for text in warning.message.plain_fields())
    endings = shortest_endings(path for text in fields for path in _paths_in(text))

    def shortened(text: str) -> str:
        return endings.get(text) or _WORD.sub(lambda word: endings.get(word[0], word[0]), text)

    return [InputWarning(each.code, each.message.with_fields(shortened)) for each in warnings]


def _paths_in(field: str) -> Iterator[str]:
    if _NO_BARE_PATH.search(field):
        yield from filter(_FILE.fullmatch, _WORD.findall(field))
    elif _SEPARATOR.search(field):
        yield field


def _telling_folders(paths: list[tuple[str, ...]]) -> list[Sequence[str]]:
    """Keep the last folders in which the paths differ. `…` stands for those in which they agree."""
    if (distinct := len(set(paths))) == 1:
        return [()] * len(paths)
    shared, depth = len(os.path.commonprefix(paths)), 1  # noqa: RUF071
    while len({path[shared:][-depth:] for path in paths}) < distinct:
        depth += 1
    kept = [path[shared:][-depth:] for path in paths]
    agreeing = len(os.path.commonprefix([path[::-1] for path in kept]))  # noqa: RUF071
    return [(*path[:-agreeing], "…") if agreeing else path for path in kept]
