"""Extraction of the option that an answer chooses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leitai.judges.extraction.choices import extract_choice, extract_options

OPTIONS = ["Vitamin A", "E. coli", "Type II error", "B cells", "Type I error"]
OPTION_LIST = "\n".join(map("{}. {}".format, "ABCDE", OPTIONS, strict=True))
CHINESE_OPTIONS = ["北京", "上海", "广州", "深圳"]


@pytest.mark.parametrize(
    "answer",
    [
        "C",
        " c.",
        "(C)",
        "**C**",
        "C. Type II error",
        "C) Type II error\n\nOption A is a vitamin, and option B is a germ.",
        "C, because a false negative is not a false alarm.",
        "C. It is not a false alarm.",
        "Answer: C",
        "**Answer:** c",
        "### Answer\nC",
        "The correct answer is **C. Type II error**.",
        "The answer is (C).",
        "The answer to this question is therefore option C.",
        "The correct answer is:\n\nC. Type II error",
        '{"answer": "C", "why": "A test missed it."}',
        r"So we get $\boxed{\text{C}}$.",
        "<RESULT>C</RESULT>",
        "A false negative occurred, so the answer is C.",
        "A 45-year-old man was missed. The most likely diagnosis is C.",
        "The answer is a Type II error.",
        "Answer: A false negative, that is, a type II error.",
        "I think it's C.",
        "I'd go with C here.",
        "Option C is correct. Option A is incorrect.",
        "A is incorrect. B is wrong too. C is the correct answer.",
        "The answer is not A. It is C.",
        "At first the answer is B. Wait, no. Final answer: C",
        "The answer is C, and A is a distractor.",
        "The answer is C. Answer A is tempting but wrong.",
        "The answer is C.\n\nWhy not the others? Answer: A would need a deficiency.",
        "Type II error",
        "This is a Type II error, not Type I error.",
        "This is a Type II error. A Type I error would be a false alarm.",
        f"{OPTION_LIST}\n\nThe answer is C.",
        f"{OPTION_LIST}\n\nC",
        f"{OPTION_LIST}\n\nC. Type II error",
        f"C. Type II error\n\nThe options were:\n{OPTION_LIST}",
        f"Let us look at each answer:\n{OPTION_LIST}\nSo it is a Type II error.",
        "A. Vitamin A - incorrect\nB. E. coli - incorrect\nC. Type II error - correct\nD. No",
        "C. Type II error\n\nThe others:\nA. Vitamin A: no\nB. E. coli: no\nD. B cells: no",
        "C. Type II error\n\nThe others:\nD. B cells: no\nE. Type I error: no",
        "The answer is C.\nA. Vitamin A is not correct.\nB. E. coli is not the correct answer.",
    ],
)
def test_the_choice_is_extracted_from_english_answers(answer):
    assert extract_choice(answer, OPTIONS) == "C"


@pytest.mark.parametrize(
    "answer",
    [
        "答案：C",
        "答案是Ｃ。",
        "【答案】C",
        "正确答案为 **C、广州**",
        "选C",
        "我选择C，因为A不对。",
        "A项错误，B项错误，C项正确。",
        "不选A，故选C。",
        "应该是C。",
        "广东的省会是广州。",
        "不是深圳，而是广州。",
        "A．北京\nB．上海\nC．广州\nD．深圳\n所以答案是C",
    ],
)
def test_the_choice_is_extracted_from_chinese_answers(answer):
    assert extract_choice(answer, CHINESE_OPTIONS) == "C"


@pytest.mark.parametrize(
    ("answer", "letter"),
    [
        ("A", "A"),
        ("The answer is A because it is a deficiency.", "A"),
        ("Answer: A Vitamin A", "A"),
        ("Vitamin A", "A"),
        ("E. coli", "B"),
        ("The answer is E. coli, most likely.", "B"),
        ("The answer is B cells.", "D"),
        ("B. E. coli", "B"),
        ("", None),
        ("A patient like this needs more tests.", None),
        ("I cannot answer a medical question.", None),
        ("The answer is A or B.", None),
        ("A, B, C, D", None),
        ("The answer is Z.", None),
        ("Option A is incorrect.", None),
        (OPTION_LIST, None),
        (f"The answer is:\n{OPTION_LIST}", None),
        ("A. Vitamin A B. E. coli C. Type II error D. B cells", None),
        ("(A) Vitamin A (B) E. coli (C) Type II error. I pick (C).", "C"),
    ],
)
def test_words_option_lists_and_alternatives_are_not_choices(answer, letter):
    assert extract_choice(answer, OPTIONS) == letter


def test_options_are_extracted_from_a_question():
    assert extract_options(f"A man is ill. Why?\n{OPTION_LIST}\nAnswer:") == OPTIONS
    assert extract_options("A. Lincoln was president. When?") == []


FRAGMENTS = st.sampled_from(
    [*"ABCa .:()\n*选、", "answer", " is ", "答案", "option ", " or ", OPTION_LIST]
)


@given(st.lists(FRAGMENTS | st.text(max_size=3)).map("".join), st.sampled_from("ABCDE"))
def test_a_final_answer_overrides_any_earlier_text(noise, letter):
    assert extract_choice(noise, OPTIONS) in (*"ABCDE", None)
    assert extract_choice(f"{noise}\n\nFinal answer: {letter}", OPTIONS) == letter
