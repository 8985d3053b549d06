/**
 * Preprocesses answers for the Markdown parser. The parser would remove TeX backslashes and treat
 * `*`, `_`, `|` and `=` as formatting, so each formula is replaced by a hex-encoded placeholder.
 */

const FENCE =
  /^[ \t>]*(?:(?:[-+*]|\d+[.)]) +)?(?<fence>(?<mark>`(?=`{2,}[^`\n]*$)|~)\k<mark>{2,})[\s\S]*?(?:^[ \t>]*\k<fence>\k<mark>*[ \t]*$|(?![\s\S]))/;
const CODE_SPAN = /(?<!`)(?<ticks>`+)(?!`)(?:[^\n]|\n(?!\n)){1,2000}?(?<!`)\k<ticks>(?!`)/;
const DISPLAY = [
  /\$\$(?=[^$])(?:[^`$]|\\\$){1,4000}?\$\$/,
  /\\\[[^`]{1,4000}?\\\]/,
  /\\begin\{(?<environment>(?:equation|align|gather)\*?)\}[^`]{1,4000}?\\end\{\k<environment>\}/,
];
const INLINE = [
  /\\\([^`]{1,1000}?\\\)/,
  // To exclude prices, no space may be inside a `$` delimiter and no letter or digit outside it.
  /(?<![A-Za-z0-9$])\$(?![\s$,.;:，。、）)/])(?:[^\n`$\\]|\\.){1,1000}?(?<!\s)\$(?![A-Za-z0-9{])/,
  // Space-padded formulas match only if they are one letter or contain a command or an operator.
  /(?<![\w$]|\d )\$ (?=[A-Za-z] \$|[^\n$]*[\\^=])[^\n`$]{1,200} \$(?! ?\d|[A-Za-z{])/,
];
const ESCAPE = /\\[\\$`]/;

const joinPatterns = (patterns: RegExp[]) => patterns.map(({ source }) => source).join("|");
const CODE_OR_FORMULA = new RegExp(
  `${joinPatterns([FENCE, CODE_SPAN, ESCAPE])}|(?<formula>${joinPatterns([...DISPLAY, ...INLINE])})`,
  "gm",
);
const BLOCK_END = new RegExp(
  joinPatterns([FENCE, /(?<gap>\n\n(?=\S))/, /(?<item>\n(?=(?:[-+*]|\d+[.)]) ))/]),
  "gm",
);
/** While streaming, a list without blank lines is split into blocks after this many characters. */
const MAX_LIST_BLOCK_LENGTH = 2000;
const PLACEHOLDER = /\uE000([0-9a-f]*)\uE001/g;

const encodeHex = (text: string) =>
  text.replace(/[\s\S]/g, (unit) => unit.charCodeAt(0).toString(16).padStart(4, "0"));
const decodeHex = (hex: string) =>
  hex.replace(/.{4}/g, (unit) => String.fromCharCode(Number.parseInt(unit, 16)));

/** Replaces each formula in `text` that is outside code with a placeholder. */
export function encodeFormulas(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(CODE_OR_FORMULA, (match, ...rest) => {
    return rest.at(-1).formula ? `\uE000${encodeHex(match)}\uE001` : match;
  });
}

/** Replaces each placeholder in `text` with its original formula. */
export function decodeFormulas(text: string): string {
  return text.replace(PLACEHOLDER, (_, hex) => decodeHex(hex));
}

/**
 * Splits `text` into plain text (even indices) and formulas with their delimiters (odd indices).
 */
export function splitAtFormulas(text: string): string[] {
  return text.split(PLACEHOLDER).map((part, index) => (index % 2 ? decodeHex(part) : part));
}

/** Strips the delimiters from `source` and reports whether they denote display mode. */
export function parseFormula(source: string): { tex: string; display: boolean } {
  const delimiter = /^(\$\$|\$|\\\[|\\\()/.exec(source)?.[0] ?? "";
  const tex = source.slice(delimiter.length, source.length - delimiter.length);
  // A formula in a blockquote has a `>` prefix on every continuation line.
  const isInBlockquote = /^[^\n]*(\n *>[^\n]*)+$/.test(tex);
  return {
    tex: isInBlockquote ? tex.replace(/\n[ >]+/g, "\n") : tex,
    display: delimiter !== "$" && delimiter !== "\\(",
  };
}

/**
 * Splits `text` into top-level blocks, so that only the last one is parsed again while streaming.
 */
export function splitIntoBlocks(text: string): string[] {
  const starts = [0];
  for (const { groups, index } of text.matchAll(BLOCK_END)) {
    const isTooLong = index - (starts.at(-1) ?? 0) > MAX_LIST_BLOCK_LENGTH;
    if (groups?.gap || (groups?.item && isTooLong)) starts.push(index);
  }
  return starts.map((start, index) => text.slice(start, starts[index + 1]));
}
