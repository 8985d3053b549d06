import type { Element, Text } from "hast";
import { ImageOff } from "lucide-react";
import { lazy, memo, type ReactNode, Suspense, useDeferredValue } from "react";
import { useTranslation } from "react-i18next";
import type { Components, Options } from "react-markdown";
import ReactMarkdown from "react-markdown";
import remarkBreaks from "remark-breaks";
import remarkCjkFriendly from "remark-cjk-friendly/parseOnly";
import remarkGfm from "remark-gfm";
import { CopyButton } from "@/components/CopyButton";
import styles from "./Markdown.module.css";
import { decodeFormulas, encodeFormulas, splitIntoBlocks } from "./preprocess";
import { remarkAnswer, SAFE_URL } from "./remarkAnswer";

const Formula = lazy(() => import("./Formula"));
const HighlightedCode = lazy(() => import("./HighlightedCode"));

const plugins: Options["remarkPlugins"] = [
  [remarkGfm, { singleTilde: false }],
  remarkCjkFriendly,
  remarkAnswer,
  remarkBreaks,
];

function CodeBlock({ code, language }: { code: string; language?: string }) {
  const { t } = useTranslation("markdown");
  return (
    <div className={styles.code}>
      <div className="row space-between">
        {language ?? t("code")}
        <CopyButton text={code} />
      </div>
      <pre tabIndex={0} dir="ltr">
        <code>
          <Suspense fallback={code}>
            {language ? <HighlightedCode code={code} language={language} /> : code}
          </Suspense>
        </code>
      </pre>
    </div>
  );
}

function ExternalLink({ href = "", children }: { href?: string; children?: ReactNode }) {
  if (!SAFE_URL.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer nofollow">
      {children}
    </a>
  );
}

const components: Components = {
  a: ExternalLink,
  img: function Image({ src, alt }) {
    const { t } = useTranslation("markdown");
    return (
      <ExternalLink href={src}>
        <ImageOff /> {decodeFormulas(alt || t("image"))}
      </ExternalLink>
    );
  },
  input: function TaskCheckbox({ checked }) {
    const { t } = useTranslation("markdown");
    return (
      <input
        type="checkbox"
        disabled
        checked={checked}
        aria-label={t(checked ? "taskChecked" : "taskUnchecked")}
      />
    );
  },
  math: ({ children }: { children?: ReactNode }) => (
    <Suspense fallback={children}>
      <Formula source={String(children)} />
    </Suspense>
  ),
  pre: ({ node }) => {
    const { children, properties } = (node as Element).children[0] as Element;
    const code = (children[0] as Text | undefined)?.value.replace(/\n$/, "") ?? "";
    const [languageClass] = (properties.className ?? []) as string[];
    return <CodeBlock code={code} language={languageClass?.replace("language-", "")} />;
  },
  table: ({ children }) => (
    <div className={styles.table} tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  // h1 is reserved for the page title and h2 for the model name.
  h1: ({ children }) => <h3 className={styles.title}>{children}</h3>,
  h2: ({ children }) => <h3 className={styles.title}>{children}</h3>,
} as Components;

const Block = memo(({ source }: { source: string }) => (
  <ReactMarkdown remarkPlugins={plugins} components={components}>
    {source}
  </ReactMarkdown>
));

export default memo(function MarkdownRenderer({
  text,
  streaming,
}: {
  text: string;
  streaming: boolean;
}) {
  const source = encodeFormulas(useDeferredValue(text));
  const blocks = streaming ? splitIntoBlocks(source) : [source];
  return blocks.map((block, index) => <Block key={index} source={block} />);
});
