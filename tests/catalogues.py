"""The messages in the source, and the catalogues that translate them.

`python -m tests.catalogues` brings the catalogues up to date, and lists what is left to translate.
With names, such as `python -m tests.catalogues page results`, it touches only those.
"""

import ast
import io
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po, write_po
from jinja2.ext import babel_extract

from hitmiss.report.locale import ENGLISH, LANGUAGES, WARNING_CONTEXT

SOURCE = Path(__file__).parents[1] / "src" / "hitmiss"
TRANSLATED = [lang for lang in LANGUAGES if lang != ENGLISH]
BUILT_CODES = ("image-missing", "image-damaged", "image-outside")
"""Warning codes that the source puts together, so that they cannot be read from it."""

_FUNCTIONS = {"_": None, "N_": None, "ngettext": (1, 2), "pgettext": ((1, "c"), 2)}
_HEADERS = {
    "zh": r"""# Simplified Chinese, written by a language model with the terms of docs/metrics.md.
msgid ""
msgstr ""
"Language: zh_Hans\n"
"Plural-Forms: nplurals=1; plural=0;\n"
"Content-Type: text/plain; charset=utf-8\n"

"""
}


def part_of(path):
    """The catalogue of a source file: its package's, but the HTML page has its own."""
    if path.is_relative_to(SOURCE / "report" / "html"):
        return "page"
    return path.relative_to(SOURCE).parts[0]


@cache
def python_calls():
    """Every call of a plain name in the source, with its file."""
    return [call for path in SOURCE.rglob("*.py") for call in _calls_in(path)]


def _calls_in(path):
    """A warning's code may be a constant of the module, which is put in its place."""
    tree = ast.parse(path.read_bytes())
    assignments = (node for node in tree.body if isinstance(node, ast.Assign))
    constants = {ast.unparse(node.targets[0]): node.value for node in assignments}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            if node.func.id == "Notice" and node.args:
                node.args[0] = constants.get(ast.unparse(node.args[0]), node.args[0])
            yield path, node.func.id, node


@cache
def messages_in_source():
    """For each catalogue, its messages as (context, English). A plural's English is a pair."""
    found = defaultdict(set, warnings={(WARNING_CONTEXT, code) for code in BUILT_CODES})
    # Babel's own reader of Python takes an f-string among the values for a message.
    for path, name, call in python_calls():
        match name, [getattr(argument, "value", None) for argument in call.args]:
            case (("_" | "N_"), [str(english)]):
                found[part_of(path)].add((None, english))
            case "ngettext", [str(singular), str(plural), _]:
                found[part_of(path)].add((None, (singular, plural)))
            case (("pgettext" | "NP_"), [str(context), str(english)]):
                found[part_of(path)].add((context, english))
            case "Notice", [str(code), *_]:
                found["warnings"].add((WARNING_CONTEXT, code))
    for path in SOURCE.rglob("*.html"):
        messages = extract_from_file(babel_extract, path, _FUNCTIONS, (), {"silent": "false"})
        for _, english, _, context in messages:
            found[part_of(path)].add((context, english))
    return dict(found)


def catalogue_files(lang):
    return {path.stem: path for path in sorted((SOURCE / "report/locale" / lang).glob("*.po"))}


def read(path):
    return read_po(io.BytesIO(path.read_bytes()), abort_invalid=True)


def translations_in(catalogue):
    """Each message's forms. A fuzzy one has none, as gettext leaves it out."""
    return {
        (message.context, message.id): () if message.fuzzy else forms_of(message.string)
        for message in catalogue
        if message.id
    }


def forms_of(text):
    return tuple(filter(None, [text] if isinstance(text, str) else text or ()))


def update(lang, parts=()):
    """A message that moves to another part of the source takes its translation with it."""
    files, source = catalogue_files(lang), messages_in_source()
    old = {part: translations_in(read(path)) for part, path in files.items()}
    known = {key: forms for part in old.values() for key, forms in part.items() if forms}
    for part in parts or sorted({*files, *source}):
        path = SOURCE / "report/locale" / lang / f"{part}.po"
        if part not in source:
            path.unlink(missing_ok=True)
            continue
        own = old.get(part, {})
        wanted = {key: own.get(key) or known.get(key, ()) for key in source[part]}
        write(path, lang, wanted)
        for key in sorted(wanted, key=_order):
            if not wanted[key]:
                print(f"{lang}/{part}.po: translate {key[1]!r}")


def write(path, lang, translations):
    """Sorted, and without places or dates, so that a file changes only with its messages."""
    catalogue = Catalog(locale=LANGUAGES[lang].replace("-", "_"))
    for context, english in sorted(translations, key=_order):
        forms = translations[context, english] or ("",)
        text = forms[0] if isinstance(english, str) else forms
        # Babel would take "95% of" for a printf format.
        catalogue.add(english, text, context=context).flags.discard("python-format")
    body = io.BytesIO()
    write_po(body, catalogue, width=100, omit_header=True)
    path.write_bytes(_HEADERS[lang].encode() + body.getvalue().rstrip() + b"\n")


def _order(key):
    context, english = key
    return context or "", forms_of(english)[0].lower(), forms_of(english)


if __name__ == "__main__":
    for language in TRANSLATED:
        update(language, sys.argv[1:])
