"""Detects and masks answers that identify their own model.

A name counts only where the answer applies it to itself, so "the palm of the hand", "import openai"
and a comparison of vendors do not match.
"""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Final

from leitai.core.records import Answer
from leitai.core.text import build_whole_word_pattern
from leitai.runtime.catalog import StoredModelVersion

MODEL_NAME_MASK: Final = "[hidden]"

# The product and vendor names of each model family, keyed by a word in its model ids.
_ALIASES_BY_MODEL_FAMILY: Final = {
    "baichuan": ["百川", "百川智能"],
    "claude": ["Anthropic"],
    "command": ["Cohere", "Coral"],
    "deepseek": ["深度求索"],
    "doubao": ["豆包", "ByteDance", "字节跳动"],
    "ernie": ["文心一言", "Baidu", "百度"],
    "gemini": ["Google", "Bard", "谷歌"],
    "gemma": ["Google", "谷歌"],
    "glm": ["ChatGLM", "Zhipu", "智谱"],
    "chatglm": ["GLM", "Zhipu", "智谱"],
    "gpt": ["ChatGPT", "OpenAI"],
    "chatgpt": ["GPT", "OpenAI"],
    "granite": ["IBM"],
    "grok": ["xAI"],
    "kimi": ["Moonshot", "月之暗面"],
    "llama": ["Meta"],
    "mistral": [],
    "mixtral": ["Mistral"],
    "palm": ["Google", "Bard"],
    "phi": ["Microsoft", "微软"],
    "qwen": ["Tongyi", "Alibaba", "通义千问", "阿里巴巴", "阿里云"],
    "smollm": ["Hugging Face"],
    "vicuna": ["LMSYS"],
}

_I_AM_PATTERN: Final = r"\bI(?:\s+am|['’]m)"
_ASSISTANT_PATTERN: Final = r"(?:AI|model|assistant|chatbot|LLM)"
_MADE_BY_PATTERN: Final = (
    r"(?:(?:developed|created|trained|built|made|designed|powered|fine-?tuned|released)"
    r"(?:\s+and\s+\w+)?\s+(?:by|at)|based\s+on)\s+(?:the\s+)?(?:(?:team|researchers)\s+\w+\s+)?"
)
_QUOTE_PATTERN: Final = r"[\s*_\"“'「]{0,4}"
# Requires the name, and any version suffix, to end here, unlike in "I am Google-certified".
_NAME_END_PATTERN: Final = (
    r"(?:[-\s]?(?:\d[\w.-]{0,20}|AI|Pro|Flash|Sonnet|Opus|Haiku|Cloud)){0,3}[*_\"”']{0,3}"
    r"(?=[ \t]*(?:[,.!;:(—–\n，。！]|-\s|$)"
    # A lowercase word may follow, but not a capitalized one as in "I am Claude Monet".
    r"|\s+(?-i:[a-z]))"
)
# In each pattern, @ is the placeholder for the model's names.
_SELF_IDENTIFICATION_PATTERNS: Final = (
    rf"(?:{_I_AM_PATTERN}(?:\s+(?:called|named|known\s+as|actually))?|\bmy\s+name(?:\s+is|['’]s)"
    rf"|\bcall\s+me){_QUOTE_PATTERN}@{_NAME_END_PATTERN}",
    rf"\b(?:I\s+(?:was|have\s+been)|{_I_AM_PATTERN})\s+{_MADE_BY_PATTERN}{_QUOTE_PATTERN}@",
    rf"(?:{_I_AM_PATTERN}|\bAs(?=[^.!?\n]{{0,120}}\bI\b))\s[^.!?\n]{{0,60}}?\b{_ASSISTANT_PATTERN}\b"
    rf"(?:[^.!?\n]{{0,40}}?{_MADE_BY_PATTERN}|,?\s(?:from|by|called|named)\s){_QUOTE_PATTERN}@",
    rf"\bThis\s+is{_QUOTE_PATTERN}@[\w. -]{{0,20}},\s+(?:an?|your)\s"
    rf"[^.!?\n]{{0,20}}?\b{_ASSISTANT_PATTERN}\b",
    rf"{_I_AM_PATTERN}\s+(?:an?\s+|the\s+)?{_QUOTE_PATTERN}@(?:['’]s)?\s+(?:[\w.-]+\s+){{0,3}}{_ASSISTANT_PATTERN}\b",
    rf"\bAs\s+(?:an?\s+)?@(?:[-\s]?\d[\w.]*)?(?:['’]s)?"
    rf"(?:\s+(?:\w+\s+){{0,2}}{_ASSISTANT_PATTERN})?,\s+(?:I|my)\b",
    r"\bmy\s+(?:creators?|developers?|makers?)(?:\s+(?:is|are|at)|,)\s+@",
    r"(?:\A|[.!]\s|,\s)@\s+(?:here|speaking)[,.!:]",
    r"(?m:^[ \t]*(?:—|–|--)[ \t]*)@\s*\Z",
    rf"我(?:是|叫|的名字[是叫]){_QUOTE_PATTERN}@(?!的?(?:用户|粉丝|员工))",
    r"我(?:是|由)[^。！？\n]{0,20}?@[^。！？\n]{0,20}?(?:开发|研发|训练|创建|推出|打造|模型|助手)",
    rf"作为{_QUOTE_PATTERN}@[^。！？，\n]{{0,20}}，\s*我",
)


def reveals_model_name(answer: Answer, version: StoredModelVersion) -> bool:
    """Return whether any reply of `answer` identifies itself by a name of `version`."""
    names = _list_model_aliases(version)
    return any(_has_self_identification(reply.text, names) for reply in answer.replies)


def mask_model_names(answer: Answer, version: StoredModelVersion) -> Answer:
    """Return `answer` as voters and judges may see it.

    Thinking is removed. If the answer identifies itself, every name of `version` is masked.
    """
    names = _list_model_aliases(version)
    is_revealed = reveals_model_name(answer, version)
    return Answer(
        tuple(
            replace(
                reply,
                thinking="",
                text=_mask_names_in_text(reply.text, names) if is_revealed else reply.text,
            )
            for reply in answer.replies
        )
    )


def _list_model_aliases(version: StoredModelVersion) -> tuple[str, ...]:
    """Return the configured names of `version` and the aliases of its model family."""
    names = {version.key, version.name}
    if settings := version.settings:
        names |= {settings.model or "", settings.tags.get("vendor", ""), *settings.aliases}
    return _expand_family_aliases(frozenset(names))


@lru_cache(maxsize=1024)
def _expand_family_aliases(configured_names: frozenset[str]) -> tuple[str, ...]:
    """Return `configured_names`, with and without a "vendor/" prefix, and their family aliases."""
    names = {*configured_names, *(name.rpartition("/")[2] for name in configured_names)}
    for word in re.findall(r"[a-z]+", " ".join(configured_names).lower()):
        if word in _ALIASES_BY_MODEL_FAMILY:
            names |= {word, *_ALIASES_BY_MODEL_FAMILY[word]}
    # One-letter names are dropped: "I am a" would match a model called "a" in ordinary text.
    return tuple(sorted(name for name in names if len(name) > 1))


@lru_cache(maxsize=1024)
def _compile_name_patterns(names: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return the patterns that match any mention of `names`, and a self-identification by one."""
    # A version number may follow a name directly, as in "Qwen2.5".
    alternatives = build_whole_word_pattern(list(names)).replace("(?![A-Za-z0-9])", "(?![A-Za-z])")
    name_pattern = f"(?:{alternatives or '(?!)'})"
    self_identification_pattern = "|".join(
        pattern.replace("@", name_pattern) for pattern in _SELF_IDENTIFICATION_PATTERNS
    )
    return re.compile(rf"{name_pattern}(?:[-\s]?\d[\w.-]*\w|\d)?", re.I), re.compile(
        self_identification_pattern, re.I
    )


def _has_self_identification(text: str, names: tuple[str, ...]) -> bool:
    # The substring test avoids the slower pattern for most texts.
    lowercase_text = text.lower()
    if not any(name.lower() in lowercase_text for name in names):
        return False
    _, self_identification_pattern = _compile_name_patterns(names)
    return self_identification_pattern.search(text) is not None


def _mask_names_in_text(text: str, names: tuple[str, ...]) -> str:
    mention_pattern, _ = _compile_name_patterns(names)
    return mention_pattern.sub(MODEL_NAME_MASK, text)
