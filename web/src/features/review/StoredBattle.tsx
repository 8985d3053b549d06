import { Check } from "lucide-react";
import { useLayoutEffect } from "react";
import { useTranslation } from "react-i18next";
import type { Schemas } from "@/api/client";
import battleLayoutStyles from "@/voting/BattleLayout.module.css";
import { Turn } from "@/voting/Turn";
import styles from "./Review.module.css";

type Battle = Schemas["ShownBattle"];

/**
 * Displays `battle`, anonymously until `voteResult` is set. Key it by battle id to reset the scroll
 * position.
 */
export function StoredBattle({
  battle,
  voteResult,
}: {
  battle: Battle;
  voteResult?: Schemas["Reveal"];
}) {
  useLayoutEffect(() => {
    scrollTo(0, 0);
  }, []);
  return (
    <div className={`${battleLayoutStyles.turns} ${styles.storedTurns}`}>
      {battle.turns.map((turn, index) => (
        <Turn
          key={index}
          {...turn}
          modelA={voteResult?.model_a}
          modelB={voteResult?.model_b}
          winner={voteResult?.winner}
        >
          {index === 0 && <PromptDetails battle={battle} />}
        </Turn>
      ))}
    </div>
  );
}

/** Displays the choices, system prompt, context, reference and expectation of `battle`. */
function PromptDetails({ battle }: { battle: Battle }) {
  const { t } = useTranslation("review");
  const choices = battle.choices.map((text, index) => ({
    letter: String.fromCharCode(65 + index),
    text,
  }));
  const referenceIsChoice = choices.some(({ letter }) => letter === battle.reference);
  const textFields = (["system", "context", "reference", "expectation"] as const).filter(
    (name) => battle[name] && !(name === "reference" && referenceIsChoice),
  );
  if (choices.length + textFields.length === 0) return null;
  return (
    <div className={styles.promptDetails}>
      {choices.length > 0 && (
        <ul aria-label={t("choices")}>
          {choices.map(({ letter, text }) => (
            <li key={letter} data-correct={letter === battle.reference}>
              <b>{letter}</b>
              <span dir="auto">{text}</span>
              {letter === battle.reference && (
                <small>
                  <Check /> {t("reference")}
                </small>
              )}
            </li>
          ))}
        </ul>
      )}
      {textFields.map((name) => (
        <details key={name} open={name !== "system"} data-kind={name}>
          <summary>{t(name)}</summary>
          <p dir="auto" tabIndex={0}>
            {battle[name]}
          </p>
        </details>
      ))}
    </div>
  );
}
