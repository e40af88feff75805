"""Every message is translated. `python -m tests.catalogues` updates the catalogues."""

import ast
import pickle
import re
from collections import defaultdict

import pytest

import hitmiss as hm
from hitmiss.base.language import FIELD_OR_FLAG
from tests.catalogues import (
    TEMPLATE_POSITION,
    TRANSLATED,
    messages_in_source,
    python_calls,
    read_catalogues,
)


@pytest.fixture(scope="module", params=TRANSLATED)
def catalogues(request):
    return read_catalogues(request.param)


def templates_in_calls():
    """The file, the call and its template, wherever the call also fills the template."""
    for path, name, call in python_calls():
        position = TEMPLATE_POSITION.get(name, len(call.args))
        if position < len(call.args) and name not in ("N_", "NP_", "declare"):
            yield path, name, call, call.args[position]


def test_the_catalogues_translate_exactly_the_messages_of_the_source(catalogues):
    wanted = {(part, key) for part, keys in messages_in_source().items() for key in keys}
    translated = {(part, key) for part, texts in catalogues.items() for key in texts if texts[key]}
    assert wanted == translated, "Run `python -m tests.catalogues`, and translate what it lists."


def test_a_translation_has_the_fields_and_flags_of_its_english(catalogues):
    differing = [
        (part, english, text)
        for part, texts in catalogues.items()
        for english, text in texts.items()
        if set(FIELD_OR_FLAG.findall(text)) != set(FIELD_OR_FLAG.findall(english))
    ]
    assert not differing


def test_a_message_has_one_translation_in_all_catalogues(catalogues):
    by_key = defaultdict(dict)
    for part, texts in catalogues.items():
        for key, text in texts.items():
            by_key[key][part] = text
    differing = {key: parts for key, parts in by_key.items() if len(set(parts.values())) > 1}
    assert not differing, "Agree on one, or tell two meanings apart with pgettext."


def test_a_call_gives_a_value_for_each_field():
    wrong = []
    for path, name, call, template in templates_in_calls():
        given = {keyword.arg for keyword in call.keywords}
        # `**values` has no name, and cannot be checked here.
        if isinstance(template, ast.Constant) and None not in given:
            needed = set(re.findall(r"(?<!\{)\{(\w+)", template.value))
            if needed - given - ({"count"} if name == "ngettext" else set()):
                wrong.append(f"{path}:{call.lineno}")
    assert not wrong


def test_no_message_is_pieced_together_or_has_english_in_a_field():
    """No catalogue could translate those. It does have each form that `counted` builds."""
    wrong = []
    for path, _name, call, template in templates_in_calls():
        is_pieced = isinstance(template, ast.JoinedStr | ast.BinOp)
        texts = [each.value.value for each in call.keywords if isinstance(each.value, ast.Constant)]
        has_english = any(re.search("[a-z]{2} [a-z]{2}", str(text)) for text in texts)
        if has_english or (is_pieced and not ast.unparse(template).startswith("'{count:,} ' +")):
            wrong.append(f"{path}:{call.lineno}")
    assert not wrong


def test_an_error_keeps_its_translation_in_a_pickle_and_users_text_as_it_is(monkeypatch):
    with pytest.raises(hm.InputError) as refused:
        hm.evaluate_detection([], [], protocol="{0} --iou")
    error = pickle.loads(pickle.dumps(refused.value))
    assert str(error).isascii()
    assert "'{0} --iou'" in str(error)
    monkeypatch.setenv("HITMISS_LANG", "zh")
    assert re.search("[\u4e00-\u9fff]", str(error))
    assert "'{0} --iou'" in str(error)


def test_an_unknown_language_is_refused():
    with pytest.raises(hm.InputError, match=r"lang.*'fr'.*en, zh"):
        hm.evaluate_classification([0, 1], [0, 1]).to_text(lang="fr")
