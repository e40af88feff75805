"""Every message is translated. `python -m tests.catalogues` updates the catalogues."""

import ast
import subprocess
import sys
from collections import defaultdict
from string import Formatter

import pytest

import hitmiss as hm
from hitmiss.report.locale import _, in_language, warning_title
from tests.catalogues import (
    TRANSLATED,
    catalogue_files,
    forms_of,
    messages_in_source,
    python_calls,
    read,
    translations_in,
)

HINT = "Run `python -m tests.catalogues`, and translate what it lists."


@pytest.fixture(scope="module", params=TRANSLATED)
def catalogues(request):
    files = catalogue_files(request.param)
    return {part: translations_in(read(path)) for part, path in files.items()}


def placeholders(text):
    return {tuple(field) for _literal, *field in Formatter().parse(text) if field[0] is not None}


def test_every_message_and_warning_code_is_translated(catalogues):
    missing = [
        (part, key)
        for part, keys in messages_in_source().items()
        for key in keys
        if not catalogues.get(part, {}).get(key)
    ]
    assert not missing, HINT


def test_no_message_is_obsolete(catalogues):
    source = messages_in_source()
    obsolete = [
        (part, key)
        for part, keys in catalogues.items()
        for key in keys
        if key not in source.get(part, ())
    ]
    assert not obsolete, HINT


def test_a_translation_has_the_placeholders_of_its_english(catalogues):
    differing = [
        (part, english, form)
        for part, translations in catalogues.items()
        for (_context, english), forms in translations.items()
        for form in forms
        if placeholders(form) != placeholders(forms_of(english)[-1])
    ]
    assert not differing


def test_a_message_has_one_translation_in_all_catalogues(catalogues):
    by_key = defaultdict(dict)
    for part, translations in catalogues.items():
        for key, forms in translations.items():
            by_key[key][part] = forms
    differing = {key: parts for key, parts in by_key.items() if len(set(parts.values())) > 1}
    assert not differing, "Agree on one, or tell two meanings apart with pgettext."


def test_a_call_gives_a_value_for_each_placeholder():
    position_of_message = {"_": 0, "ngettext": 1, "pgettext": 1}
    wrong = []
    for path, name, call in python_calls():
        if len(call.args) <= position_of_message.get(name, len(call.args)):
            continue
        message, given = call.args[position_of_message[name]], {one.arg for one in call.keywords}
        # `**values` has no name, and cannot be checked here.
        if isinstance(message, ast.Constant) and None not in given:
            needed = {field for field, *_format in placeholders(message.value)}
            if needed - given - ({"count"} if name == "ngettext" else set()):
                wrong.append(f"{path}:{call.lineno}")
    assert not wrong


def test_warning_codes_can_be_read_from_the_source():
    """Or a new one would go without a title. `x.code` passes on a warning that has one."""
    unread = {
        ast.unparse(call.args[0] if call.args else call)
        for _path, name, call in python_calls()
        if name == "Notice" and not (call.args and isinstance(call.args[0], ast.Constant))
    }
    assert {code for code in unread if not code.endswith(".code")} <= {"f'image-{why}'"}


def test_the_language_lasts_for_its_block():
    with in_language("zh"):
        assert warning_title("max-detections") == "部分预测超出数量上限"
        assert _("Not in any catalogue: {name}", name="{0}") == "Not in any catalogue: {0}"
    assert warning_title("max-detections") == ""


def test_an_unknown_language_is_refused():
    with pytest.raises(hm.InputError, match=r"lang cannot be 'fr'\. Use one of: en, zh"):
        in_language("fr").__enter__()


def test_english_loads_no_catalogue():
    program = (
        "import sys, hitmiss; str(hitmiss.evaluate_classification([0, 1], [0, 1]));"
        "assert 'babel' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
