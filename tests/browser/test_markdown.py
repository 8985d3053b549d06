"""Rendering of Markdown, formulas and HTML in answers."""

from playwright.sync_api import expect

from tests.support.browser_actions import locate_answer, locate_button, start_battle_and_wait

MARKDOWN_ANSWER = r"""It costs $5 and $10, or $20-$30.

Let $x_1 * y_1$ and \(\vec{v}\) be given:
\[
a
=
b
\]

Write `\(raw\)` in a <div> for List<T> or List<std::string>.

<script>console.error("ran")</script>

这是**“重点”**内容，见https://example.com/a，然后继续。

| Size | Note |
|---|---|
| $|x|$ | one<br>two |

```python
print("$a$ \[b\]")
```

![cat](https://example.com/cat.png) [click](javascript:alert(1))
"""


def test_ambiguous_markdown_is_rendered_correctly_and_html_is_escaped(
    start_server, mock_provider, create_page
):
    for model in ["alpha", "beta"]:
        mock_provider.set_responses(model, MARKDOWN_ANSWER)
    page = create_page(permissions=["clipboard-read", "clipboard-write"])
    start_battle_and_wait(page, start_server().url)
    answer = locate_answer(page)
    expect(answer.locator(".katex annotation")).to_have_text(
        ["x_1 * y_1", r"\vec{v}", "a = b", "|x|"]
    )
    expect(answer.locator(".katex-display")).to_have_count(1)
    for text in [
        "It costs $5 and $10, or $20-$30.",
        r"Write \(raw\) in a <div> for List<T> or List<std::string>.",
        '<script>console.error("ran")</script>',
    ]:
        expect(answer).to_contain_text(text)
    expect(answer.locator("strong")).to_have_text("“重点”")
    expect(answer.locator("td")).to_have_count(2)
    expect(answer.locator("td br")).to_have_count(1)
    expect(answer.locator(".hljs-string")).to_have_text(r'"$a$ \[b\]"')
    expect(answer.locator("img, script")).to_have_count(0)
    link_urls = answer.locator("a").evaluate_all("(links) => links.map((link) => link.href)")
    assert link_urls == ["https://example.com/a", "https://example.com/cat.png"]
    locate_button(answer, "Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == r'print("$a$ \[b\]")'
