/// <reference types="remark-parse" />

import type { Link, PhrasingContent, Root } from "mdast";
import type { Processor } from "unified";
import { SKIP, visit } from "unist-util-visit";
import { decodeFormulas, splitAtFormulas } from "./preprocess";

export const SAFE_URL = /^(https?:\/\/|mailto:)/i;

/**
 * A remark plugin for answers. It disables raw HTML, restricts links to `SAFE_URL` and decodes
 * formulas.
 */
export function remarkAnswer(this: Processor) {
  const data = this.data();
  data.micromarkExtensions ??= [];
  data.micromarkExtensions.push({ disable: { null: ["htmlFlow", "htmlText"] } });

  return (tree: Root, file: { value: unknown }) => {
    visit(tree, "link", (link, index, parent) => {
      const source = String(file.value).slice(
        link.position?.start.offset,
        link.position?.end.offset,
      );
      // The parser reads code such as `List<std::string>` and `calls[0](x)` as links.
      const nodes = SAFE_URL.test(link.url)
        ? splitLinkAtChinesePunctuation(link)
        : [createTextNode(source)];
      parent?.children.splice(index as number, 1, ...nodes);
      return [SKIP, (index as number) + nodes.length];
    });
    visit(tree, "tableCell", (cell) => {
      // `<br>` is the only syntax for a line break in a table cell.
      visit(cell, "text", (node) => {
        node.value = node.value.replace(/<br ?\/?>/g, "\n");
      });
    });
    visit(tree, (node, index, parent) => {
      if (node.type === "code" || node.type === "inlineCode")
        node.value = decodeFormulas(node.value);
      if ("url" in node) node.url = decodeFormulas(node.url);
      if (node.type !== "text") return;
      const nodes = splitAtFormulas(node.value).map((part, partIndex) =>
        (partIndex % 2 ? createFormulaNode : createTextNode)(part),
      );
      parent?.children.splice(index as number, 1, ...nodes);
      return [SKIP, (index as number) + nodes.length];
    });
  };
}

function createTextNode(value: string): PhrasingContent {
  return { type: "text", value };
}

function createFormulaNode(source: string): PhrasingContent {
  return { type: "inlineCode", value: source, data: { hName: "math" } };
}

/**
 * Ends the autolink `link` at Chinese punctuation, because the parser ends it only at whitespace.
 */
function splitLinkAtChinesePunctuation(link: Link): PhrasingContent[] {
  const [label] = link.children;
  const end = link.url.search(/[，。、；：！？（）“”]/);
  if (end < 0 || label?.type !== "text" || label.value !== link.url) return [link];
  const url = link.url.slice(0, end);
  return [{ ...link, url, children: [createTextNode(url)] }, createTextNode(link.url.slice(end))];
}
