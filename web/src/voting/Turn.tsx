import { Check } from "lucide-react";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { CopyButton } from "@/components/CopyButton";
import { LoadingDots } from "@/components/States";
import { Markdown } from "@/markdown/Markdown";
import { ModelLink } from "@/routing/links";
import styles from "./Turn.module.css";

export interface Answer {
  text: string;
  thinking?: string | null;
  cut_off?: boolean;
}

interface TurnProps {
  prompt: string;
  a?: Answer | null;
  b?: Answer | null;
  /** The model names. Omit them while the battle is anonymous. */
  modelA?: string | null;
  modelB?: string | null;
  /** `model_a` or `model_b` highlights that answer, labelled with `winnerLabel` or "Your pick". */
  winner?: string | null;
  winnerLabel?: string;
  streaming?: boolean;
  /** Content rendered between the prompt and the answers. */
  children?: ReactNode;
}

/** A prompt with its two answers side by side. */
export function Turn(props: TurnProps) {
  const { prompt, a, b, modelA, modelB, winner, winnerLabel, streaming, children } = props;
  const { t } = useTranslation("voting");
  const getWinnerBadge = (side: string) =>
    winner === side ? (winnerLabel ?? t("answer.winner")) : null;
  return (
    <div className={styles.turn}>
      <p className={styles.prompt} dir="auto" tabIndex={0}>
        <span className="visually-hidden">{t("answer.prompt")}: </span>
        {prompt}
      </p>
      {children}
      <AnswerPanel
        side="a"
        answer={a}
        model={modelA}
        winnerBadge={getWinnerBadge("model_a")}
        streaming={streaming}
      />
      <AnswerPanel
        side="b"
        answer={b}
        model={modelB}
        winnerBadge={getWinnerBadge("model_b")}
        streaming={streaming}
      />
    </div>
  );
}

interface AnswerPanelProps {
  side: "a" | "b";
  answer?: Answer | null;
  model?: string | null;
  winnerBadge: string | null;
  streaming?: boolean;
}

function AnswerPanel({ side, answer, model, winnerBadge, streaming }: AnswerPanelProps) {
  const { t } = useTranslation("voting");
  return (
    <article
      className={styles.answer}
      aria-label={t(`answer.${side}`)}
      aria-busy={streaming}
      data-side={side}
      data-won={winnerBadge !== null}
    >
      <div className={styles.heading}>
        <span className={styles.sideBadge} aria-hidden="true">
          {side.toUpperCase()}
        </span>
        <h2>{model ? <ModelLink name={model} /> : t(`answer.${side}`)}</h2>
        {winnerBadge && (
          <span className={styles.winnerBadge}>
            <Check /> {winnerBadge}
          </span>
        )}
        {answer?.text && !streaming && <CopyButton text={answer.text} label={t("answer.copy")} />}
      </div>
      <div className={styles.body}>
        {answer?.thinking && (
          <details className={styles.thinking}>
            <summary>{t("answer.thinking")}</summary>
            <p>{answer.thinking}</p>
          </details>
        )}
        {answer?.text && <Markdown text={answer.text} streaming={streaming} />}
        {streaming && <LoadingDots label={t("answer.waiting")} />}
        {!streaming && !answer?.text && <p className={styles.caption}>{t("answer.empty")}</p>}
        {answer?.text && answer.cut_off && <p className={styles.caption}>{t("answer.cutOff")}</p>}
      </div>
    </article>
  );
}
