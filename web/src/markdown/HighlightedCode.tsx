import "./highlight.css";
import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { common, createLowlight } from "lowlight";
import { memo } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";

const lowlight = createLowlight(common);

/** Longer code is not highlighted, because doing so on every chunk would block the main thread. */
const MAX_HIGHLIGHT_LENGTH = 30_000;

export default memo(function HighlightedCode({
  code,
  language,
}: {
  code: string;
  language: string;
}) {
  if (code.length > MAX_HIGHLIGHT_LENGTH || !lowlight.registered(language)) return code;
  return toJsxRuntime(lowlight.highlight(language, code), { Fragment, jsx, jsxs });
});
