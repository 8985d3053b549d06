import { ArrowUp, Square } from "lucide-react";
import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import { useKeyboardShortcuts } from "@/components/shortcuts";
import styles from "./PromptInput.module.css";

interface Props {
  placeholder: string;
  /** Submits the prompt. The input is cleared only if the promise resolves. */
  onSend: (prompt: string) => Promise<unknown>;
  busy: boolean;
  /** If set, a stop button replaces the send button. */
  onStop?: () => void;
  /** Enlarges the input and focuses it on mount. */
  prominent?: boolean;
}

export function PromptInput({ placeholder, onSend, busy, onStop, prominent = false }: Props) {
  const { t } = useTranslation("battle");
  const [prompt, setPrompt] = useState("");
  const textareaRef = useRef<HTMLTextAreaElement>(null);
  const canSend = prompt.trim() !== "" && !busy && !onStop;
  const isTouchDevice = matchMedia("(pointer: coarse)").matches;

  useKeyboardShortcuts({ "/": () => textareaRef.current?.focus() });
  useEffect(() => {
    if (prominent && !isTouchDevice) textareaRef.current?.focus();
  }, [prominent, isTouchDevice]);

  function sendPrompt() {
    if (!canSend) return;
    // Remove focus so that the voting shortcuts work.
    textareaRef.current?.blur();
    onSend(prompt).then(
      () => setPrompt((currentPrompt) => (currentPrompt === prompt ? "" : currentPrompt)),
      () => textareaRef.current?.focus(),
    );
  }

  function handleKeyDown(event: KeyboardEvent) {
    // Ignore keys during IME composition. Safari reports them with keyCode 229.
    if (event.nativeEvent.isComposing || event.keyCode === 229) return;
    if (event.key === "Escape") textareaRef.current?.blur();
    if (event.key === "Enter" && !event.shiftKey && !isTouchDevice) {
      event.preventDefault();
      sendPrompt();
    }
  }

  return (
    <div className={styles.promptInput} data-prominent={prominent}>
      <textarea
        ref={textareaRef}
        rows={prominent ? 3 : 1}
        dir="auto"
        aria-label={t("voting:answer.prompt")}
        placeholder={placeholder}
        value={prompt}
        onChange={(event) => setPrompt(event.target.value)}
        onKeyDown={handleKeyDown}
      />
      {onStop ? (
        <button key="stop" type="button" className="button" disabled={busy} onClick={onStop}>
          <Square /> {t("stop")}
        </button>
      ) : (
        <button
          type="button"
          className="button primary icon"
          aria-label={t("send")}
          disabled={!canSend}
          onClick={sendPrompt}
        >
          <ArrowUp />
        </button>
      )}
    </div>
  );
}
