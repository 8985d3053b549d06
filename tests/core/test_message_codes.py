"""Every error and note in the source has a stable code and parameters that clients can rely on."""

import re

import pytest

from tests.support.message_codes import find_messages, find_source_messages, group_by_code


@pytest.fixture(scope="module")
def messages():
    return find_source_messages()


def test_source_contains_several_hundred_messages(messages):
    assert len(group_by_code(messages)) >= 300
    # `PromptTooLongError` is three levels of inheritance below `LeitaiError`.
    assert {"Note", "InputError", "PromptTooLongError"} <= {
        message.class_name for message in messages
    }


def test_every_template_is_a_plain_string_literal(messages):
    assert [message.location for message in messages if message.template is None] == []


def test_every_message_has_a_literal_snake_case_code(messages):
    assert [
        message.location
        for message in messages
        if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", message.code or "")
    ] == []


def test_placeholders_equal_keywords(messages):
    assert [
        (message.location, message.placeholders ^ message.parameters)
        for message in messages
        if message.template is not None and message.placeholders != message.parameters
    ] == []


def test_each_code_has_one_template(messages):
    assert {
        code: [message.location for message in calls]
        for code, calls in group_by_code(messages).items()
        if len({message.template for message in calls}) > 1
    } == {}


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ('CustomError("{n} votes", code="votes", n=1)', [("{n} votes", "votes", {"n"})]),
        ('notes.Note("No code")', [("No code", None, set())]),
        ('Note("Text", code=code, **params)', [("Text", None, {"**"})]),
        ('CustomError(f"{n} votes", code="votes")', [(None, "votes", set())]),
        ('CustomError("Prefix: " + text)', [(None, None, set())]),
        ('CustomError(text or "Default")', [(None, None, set())]),
        ('CustomError("A" if flag else "B")', [(None, None, set())]),
        ('CustomError("{} votes".format(n))', [(None, None, set())]),
        (
            'class Fixed(CustomError):\n  def __init__(self): super().__init__("Text")',
            [("Text", None, set())],
        ),
        ("CustomError(str(error))", []),
        ('ValueError("Text")', []),
    ],
)
def test_extraction_recognizes_each_form_of_construction(statement, expected):
    class_definitions = "class CustomError(BaseError): ...\nclass BaseError(LeitaiError): ..."
    messages = find_messages({"errors.py": class_definitions, "caller.py": statement})
    assert [(call.template, call.code, call.parameters) for call in messages] == expected
