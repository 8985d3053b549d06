import "katex/dist/katex.min.css";
import katex from "katex";
import { useLayoutEffect, useRef } from "react";
import styles from "./Markdown.module.css";
import { parseFormula } from "./preprocess";

function renderFormula(source: string, target: HTMLElement) {
  const { tex, display } = parseFormula(source);
  const markup = katex.renderToString(tex, { displayMode: display, strict: false, maxSize: 10 });
  // The content security policy blocks `style` attributes, but allows styles set through the CSSOM.
  target.innerHTML = markup.replaceAll(' style="', ' data-style="');
  for (const element of target.querySelectorAll<HTMLElement>("[data-style]")) {
    element.style.cssText = element.dataset.style ?? "";
  }
}

export default function Formula({ source }: { source: string }) {
  const target = useRef<HTMLSpanElement>(null);
  useLayoutEffect(() => {
    const element = target.current as HTMLElement;
    try {
      renderFormula(source, element);
    } catch {
      // KaTeX cannot parse `source`, so display it as plain text.
      element.textContent = source;
    }
  }, [source]);
  return <span ref={target} className={styles.formula} dir="ltr" />;
}
