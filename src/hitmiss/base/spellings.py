"""One name written in several ways, within one list of classes or of files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

from hitmiss.base.coded import Key
from hitmiss.base.errors import Notice, sample
from hitmiss.base.wording import without_stray_bytes


def plain_text(name: str) -> str:
    """Without what no one can see: spaces at the ends, and how an accent is stored."""
    return unicodedata.normalize("NFC", name.strip())


def class_name(label: Key) -> str:
    """What options call a class. `7` and `"7"` are one."""
    return plain_text(str(label))


def plain_path(name: str) -> str:
    r"""One spelling for the ways to write one path.

    >>> plain_path(".\\val\\a.jpg"), plain_path("/data//./a.jpg")
    ('val/a.jpg', '/data/a.jpg')
    """
    path = plain_text(without_stray_bytes(name)).replace("\\", "/")
    if "./" in path or "//" in path:
        parts = [part for part in path.split("/") if part not in ("", ".")]
        return "/" * path.startswith("/") + "/".join(parts)
    return path


def usual_spellings(keys: Iterable[Key], plain: Callable[[str], str]) -> dict[Key, Key]:
    """Each further spelling of a name, to the one that stands for them all. Usually empty.

    >>> usual_spellings([7, "./a.jpg", "a.jpg", "./b.jpg"], plain_path)
    {'./a.jpg': 'a.jpg'}
    """
    texts = {key for key in keys if isinstance(key, str)}
    if len(set(map(plain, texts))) == len(texts):
        return {}
    usual: dict[str, str] = {}
    for text in sorted(texts, key=lambda text: (text != plain(text), text)):
        usual.setdefault(plain(text), text)
    return {text: usual[plain(text)] for text in texts if usual[plain(text)] != text}


def letters(name: Key) -> str:
    """What `Stop sign` and `stop_sign` share. Such names are never merged, only pointed out."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def spelling_notices(classes: Iterable[Key], source: str, remedy: str) -> tuple[Notice, ...]:
    """For classes of one side that differ only in case, spaces, hyphens or underscores."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(plain_text(name) for name in classes if isinstance(name, str)):
        # `a` beside `A` and `1-2` beside `12` are meant to differ.
        if len(shared := letters(name)) > 1 and not shared.isdecimal():
            spellings[shared].append(name)
    alike = [sample(names) for names in spellings.values() if len(names) > 1]
    message = (
        f"{source} has classes that differ only in spelling, and each counts as a class of its "
        f"own: {'; '.join(alike[:5])}. {remedy}"
    )
    return (Notice("class-spelling", message),) if alike else ()
