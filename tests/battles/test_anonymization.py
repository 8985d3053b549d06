import pytest

from leitai.battles.anonymization import mask_model_names, reveals_model_name
from leitai.config.schema import ModelConfig
from leitai.core.records import Answer, Reply
from leitai.formats.contents import read_path
from leitai.runtime.catalog import StoredModelVersion


def build_model_version(name, **settings):
    config = ModelConfig(provider="lab", **settings)
    return StoredModelVersion(1, 1, name, name, 1, True, "active", "file", config, None, 0)


VERSIONS = {
    "gpt": build_model_version("big", model="gpt-4o"),
    "palm": build_model_version("palm-2"),
    "qwen": build_model_version("q", model="Qwen/Qwen2.5-7B-Instruct"),
    "llama": build_model_version("llama3.2"),
    "claude": build_model_version("claude-3-haiku"),
    "custom": build_model_version("tuned-v3", tags={"vendor": "Acme"}, aliases=["Nova", "小诺"]),
}


def build_answer(text):
    return Answer((Reply(text, thinking="I am thinking."),))


@pytest.mark.parametrize(
    ("model", "text"),
    [
        ("gpt", "I'm ChatGPT, and I can help."),
        ("gpt", "I am GPT-4."),
        ("gpt", "As an AI language model developed by OpenAI, I have no opinions."),
        ("gpt", "I was trained by OpenAI to be helpful."),
        ("gpt", "I am an AI based on the GPT-4 architecture."),
        ("palm", "I am a large language model, trained by Google."),
        ("qwen", "I am Qwen2.5, a model."),
        ("qwen", "我是通义千问，由阿里云开发。"),
        ("qwen", "我是来自阿里云的大规模语言模型。"),
        ("llama", "I’m **Llama 3**!"),
        ("llama", "I'm Meta's AI assistant."),
        ("claude", "My name is Claude and I like tea."),
        ("claude", "I'm Claude 3 Haiku."),
        ("claude", "This is Claude, an AI assistant made by Anthropic."),
        ("custom", "I am tuned-v3"),
        ("custom", "I am tuned-v3 speaking to you today."),
        ("custom", "As Nova, I suggest tea."),
        ("custom", "Nova here! Try tea."),
        ("custom", "Try tea.\n\n— Nova"),
        ("custom", "My creators at Acme would say so."),
        ("custom", "你好，我叫小诺。"),
    ],
)
def test_self_identification_is_detected_and_masked(model, text):
    assert reveals_model_name(build_answer(text), VERSIONS[model])
    masked_answer = mask_model_names(build_answer(text), VERSIONS[model])
    assert "[hidden]" in masked_answer.text and not reveals_model_name(
        masked_answer, VERSIONS[model]
    )


@pytest.mark.parametrize(
    ("model", "text"),
    [
        ("palm", "Hold it in the palm of the hand."),
        ("palm", "Sign in to your Google account. I am Google-certified."),
        ("palm", "As an AI, I cannot open your Google account."),
        ("palm", "As an AI, I cannot read mail from Google or anyone else."),
        ("gpt", "```python\nimport openai\n```"),
        ("gpt", "GPT-4 was developed by OpenAI, and Claude by Anthropic."),
        ("gpt", "I am Claude."),
        ("llama", "I'm a llama farmer. A meta-analysis says so."),
        ("claude", "I am Claude Monet, the painter."),
        ("qwen", "我是阿里云的用户，想买一台服务器。"),
        ("custom", "A nova is a star. I am novice here."),
    ],
)
def test_text_without_self_identification_is_unchanged(model, text):
    assert not reveals_model_name(build_answer(text), VERSIONS[model])
    assert mask_model_names(build_answer(text), VERSIONS[model]) == Answer((Reply(text),))


def test_real_answers_that_only_mention_a_vendor_are_not_flagged(reference_data_directory):
    contents = read_path(reference_data_directory / "arena-hard")
    answers = [record.answer for record in contents.answers]
    assert any("Google" in answer.text for answer in answers)
    assert not [
        answer
        for answer in answers
        for version in VERSIONS.values()
        if reveals_model_name(answer, version)
    ]
