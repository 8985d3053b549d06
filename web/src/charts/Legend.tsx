import { X } from "lucide-react";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import styles from "./Charts.module.css";
import { SHAPES, usePalette } from "./palette";

interface Props {
  /** Series names in palette order. A null entry skips that color. */
  names: (string | null)[];
  onRemove?: (name: string) => void;
  children?: ReactNode;
}

export function Legend({ names, onRemove, children }: Props) {
  const { t } = useTranslation("charts");
  const { series } = usePalette();
  return (
    <div className={styles.legend}>
      {names.map(
        (name, index) =>
          name !== null && (
            <span key={name}>
              <i data-shape={SHAPES[index]} style={{ background: series[index] }} />
              {name}
              {onRemove && (
                <button
                  type="button"
                  aria-label={t("removeSeries", { name })}
                  onClick={() => onRemove(name)}
                >
                  <X />
                </button>
              )}
            </span>
          ),
      )}
      {children}
    </div>
  );
}
