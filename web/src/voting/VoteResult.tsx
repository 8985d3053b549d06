import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import type { Schemas } from "@/api/client";
import battleLayoutStyles from "./BattleLayout.module.css";
import styles from "./VoteResult.module.css";

interface VoteResultProps
  extends Pick<Schemas["BattleView"], "model_a" | "model_b" | "winner" | "excluded"> {
  /** Links or buttons for the user's next action. */
  children: ReactNode;
}

/** Displays the model names, the winner, and whether the vote is rated or `excluded`. */
export function VoteResult({ model_a, model_b, winner, excluded, children }: VoteResultProps) {
  const { t } = useTranslation("voting");
  const withdrawn = excluded === "withdrawn";
  const modelNames = [
    <strong key="a" data-side="a">
      {model_a}
    </strong>,
    <strong key="b" data-side="b">
      {model_b}
    </strong>,
  ];
  const [first, second] = winner === "model_b" && !withdrawn ? modelNames.toReversed() : modelNames;
  return (
    <div className={`card ${styles.voteResult}`}>
      <p className={styles.headline}>
        {first} {t(`result.verb.${withdrawn ? "withdrawn" : winner}`)} {second}
        {winner === "both_bad" && !withdrawn && ` ${t("result.bothBad")}`}
      </p>
      <p className="muted" aria-live="polite">
        {excluded ? t([`result.excluded.${excluded}`, "result.excluded.other"]) : t("result.rated")}
      </p>
      <div className={`row ${battleLayoutStyles.centeredActions}`}>{children}</div>
    </div>
  );
}
