import { Dialog as Base } from "@base-ui/react/dialog";
import { X } from "lucide-react";
import type { ReactElement, ReactNode } from "react";
import { useTranslation } from "react-i18next";
import styles from "./Dialog.module.css";

interface Props {
  title: string;
  /** The button that opens the dialog. Alternatively, pass `open` and `onOpenChange`. */
  trigger?: ReactElement;
  open?: boolean;
  onOpenChange?: (open: boolean) => void;
  children: ReactNode;
}

export function Dialog({ title, trigger, children, ...rootProps }: Props) {
  const { t } = useTranslation("components");
  return (
    <Base.Root {...rootProps}>
      {trigger && <Base.Trigger render={trigger} />}
      <Base.Portal>
        <Base.Backdrop className={styles.backdrop} />
        <Base.Popup className={`card stack ${styles.popup}`}>
          <Base.Title>{title}</Base.Title>
          {children}
          <Base.Close className={`button quiet icon ${styles.close}`} aria-label={t("close")}>
            <X />
          </Base.Close>
        </Base.Popup>
      </Base.Portal>
    </Base.Root>
  );
}
