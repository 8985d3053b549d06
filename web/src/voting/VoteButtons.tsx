import { useTranslation } from "react-i18next";
import { ShortcutHint, useKeyboardShortcuts } from "@/components/shortcuts";
import styles from "./VoteButtons.module.css";

const WINNERS = ["model_a", "model_b", "tie", "both_bad"] as const;
export type Winner = (typeof WINNERS)[number];

/** The four vote buttons, with the keyboard shortcuts 1 to 4. */
export function VoteButtons(props: { disabled: boolean; onVote: (winner: Winner) => void }) {
  const { disabled, onVote } = props;
  const { t } = useTranslation("voting");
  useKeyboardShortcuts(
    Object.fromEntries(
      WINNERS.map((winner, index) => [index + 1, !disabled && (() => onVote(winner))]),
    ),
  );
  return (
    <fieldset className={styles.voteButtons} aria-label={t("vote.question")} disabled={disabled}>
      {WINNERS.map((winner, index) => (
        <button
          key={winner}
          type="button"
          className="button"
          data-winner={winner}
          aria-keyshortcuts={`${index + 1}`}
          onClick={() => onVote(winner)}
        >
          {t(`vote.${winner}`)}
          <ShortcutHint>{index + 1}</ShortcutHint>
        </button>
      ))}
    </fieldset>
  );
}
