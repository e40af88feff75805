"""The messages in the source, and the catalogues that translate them.

`python -m tests.catalogues` brings the catalogues up to date, and lists what is left to translate.
With names, such as `python -m tests.catalogues report.html results`, it touches only those.
"""

import ast
import json
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import jinja2
from jinja2.ext import extract_from_ast

from hitmiss.base.language import ENGLISH, LANGUAGES, catalogue_key

SOURCE = Path(__file__).parents[1] / "src" / "hitmiss"
TRANSLATED = [lang for lang in LANGUAGES if lang != ENGLISH]

TEMPLATE_POSITION = {
    **dict.fromkeys(("_", "N_", "Message", "InputError", "TooManyPairs", "WrongCall"), 0),
    **dict.fromkeys(("progress_stage", "shows_progress"), 0),
    **dict.fromkeys(("InputWarning", "track", "declare", "ngettext", "pgettext", "NP_"), 1),
}


def part_of(path):
    """The catalogue of a source file is named after its package."""
    package = next(folder for folder in path.parents if (folder / "__init__.py").exists())
    return ".".join(package.relative_to(SOURCE).parts)


@cache
def python_calls():
    """Every call of a plain name in the source, with its file."""
    return [
        (path, node.func.id, node)
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    ]


def keys_in_call(name, texts):
    """`texts` are the call's positional arguments, with None for what is no constant."""
    match name, texts:
        case "ngettext", [str(singular), str(plural), *_]:
            return [singular, plural]
        case (("pgettext" | "NP_"), [str(context), str(english), *_]):
            return [catalogue_key(context, english)]
        case "counted", [_, str(noun), *plural]:
            return [f"{{count:,}} {form}" for form in (noun, *(plural or [noun + "s"]))]
    position = TEMPLATE_POSITION.get(name, len(texts))
    return [text for text in texts[position : position + 1] if isinstance(text, str) and text]


@cache
def messages_in_source():
    """The keys that each catalogue must have."""
    found = defaultdict(set)
    for path, name, call in python_calls():
        texts = [each.value if isinstance(each, ast.Constant) else None for each in call.args]
        # Only `--help` is translated, so an option without a flag needs no translation.
        has_flag = any(each.arg in ("flag", None) for each in call.keywords) or texts[:1] == [False]
        if name != "declare" or has_flag:
            found[part_of(path)].update(keys_in_call(name, texts))
    for path in SOURCE.rglob("*.html"):
        tree = jinja2.Environment().parse(path.read_text("utf-8"))
        for _line, name, texts in extract_from_ast(tree, ("_", "ngettext", "pgettext")):
            found[part_of(path)].update(
                keys_in_call(name, [texts] if isinstance(texts, str) else texts or ())
            )
    return {part: keys for part, keys in found.items() if keys}


def read_catalogues(lang):
    files = (SOURCE / "locale" / lang).glob("*.json")
    return {path.stem: json.loads(path.read_bytes()) for path in files}


def update(lang, parts=()):
    """A message that moves to another package takes its translation with it."""
    old, source = read_catalogues(lang), messages_in_source()
    known = {key: text for part in old.values() for key, text in part.items() if text}
    for part in parts or sorted({*old, *source}):
        path = SOURCE / "locale" / lang / f"{part}.json"
        if part not in source:
            path.unlink(missing_ok=True)
            continue
        keys = sorted(source[part], key=lambda key: (key.lower(), key))
        texts = {key: old.get(part, {}).get(key) or known.get(key, "") for key in keys}
        path.write_bytes(json.dumps(texts, ensure_ascii=False, indent=0).encode() + b"\n")
        for key in keys:
            if not texts[key]:
                print(f"{path.name}: translate {key!r}")


if __name__ == "__main__":
    for language in TRANSLATED:
        update(language, sys.argv[1:])
