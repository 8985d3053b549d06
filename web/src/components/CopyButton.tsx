import { Check, Copy } from "lucide-react";
import { useState } from "react";
import { useTranslation } from "react-i18next";

async function copyToClipboard(text: string) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // The Clipboard API is unavailable on plain HTTP origins, so fall back to `execCommand`.
  const setClipboardData = (event: ClipboardEvent) => {
    event.preventDefault();
    event.clipboardData?.setData("text/plain", text);
  };
  document.addEventListener("copy", setClipboardData, { once: true });
  document.execCommand("copy");
}

interface Props {
  text: string;
  label?: string;
  className?: string;
}

/** Copies `text` to the clipboard. With a `label`, only the icon is visible. */
export function CopyButton({ text, label, className = "button quiet small" }: Props) {
  const { t } = useTranslation("components");
  const [copied, setCopied] = useState(false);
  async function handleClick() {
    await copyToClipboard(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <button type="button" className={className} title={label} onClick={handleClick}>
      {copied ? <Check /> : <Copy />}
      <span className={label && "visually-hidden"}>
        {copied ? t("copied") : (label ?? t("copy"))}
      </span>
    </button>
  );
}
