import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useTranslation } from "react-i18next";
import { Dialog } from "@/components/Dialog";
import { ErrorNotice } from "@/components/Notice";
import styles from "./Admin.module.css";
import { useAdminMutation } from "./queries";

interface ActionDialogProps<Result> {
  /**
   * Selects the translations `action.KIND.button`, `.title`, and the optional `.submit` and
   * `.description`.
   */
  kind: string;
  /** The name of the affected object. Omit it for actions that create an object. */
  subject?: string;
  /** Sends the request. `dirtyFields` contains the names of the edited fields. */
  onSubmit: (form: FormData, dirtyFields: Set<string>) => Promise<Result>;
  /** Renders the result of `onSubmit`. If omitted, the dialog closes on success. */
  renderResult?: (result: Result) => ReactNode;
  children?: ReactNode;
}

/** A button that opens a dialog with a form or a confirmation for an admin action. */
export function ActionDialog<Result>(props: ActionDialogProps<Result>) {
  const { kind, subject } = props;
  const { t } = useTranslation("admin");
  const [open, setOpen] = useState(false);
  return (
    <Dialog
      title={t(`action.${kind}.title`, { subject })}
      open={open}
      onOpenChange={setOpen}
      trigger={
        <button type="button" className={subject ? "button small" : "button primary"}>
          {!subject && <Plus />} {t(`action.${kind}.button`)}
        </button>
      }
    >
      <ActionForm {...props} onClose={() => setOpen(false)} />
    </Dialog>
  );
}

function ActionForm<Result>(props: ActionDialogProps<Result> & { onClose: () => void }) {
  const { kind, subject, onSubmit, renderResult, children, onClose } = props;
  const { t, i18n } = useTranslation("admin");
  const [dirtyFields] = useState(new Set<string>());
  const mutation = useAdminMutation<Result>();
  if (mutation.isSuccess && renderResult) return renderResult(mutation.data);
  return (
    <form
      className={`stack ${styles.form}`}
      onChange={({ target }) => dirtyFields.add((target as Element).getAttribute("name") ?? "")}
      onSubmit={(event) => {
        event.preventDefault();
        if (mutation.isPending) return;
        const form = new FormData(event.currentTarget);
        mutation.mutate(() => onSubmit(form, dirtyFields), {
          onSuccess: () => renderResult ?? onClose(),
        });
      }}
    >
      {i18n.exists(`admin:action.${kind}.description`) && (
        <p className="muted">{t(`action.${kind}.description`, { subject })}</p>
      )}
      {children}
      <div className={styles.formFooter}>
        <ErrorNotice error={mutation.error} />
        <div className="row">
          <button type="button" className="button" onClick={onClose}>
            {t("cancel")}
          </button>
          <button type="submit" className="button primary" aria-disabled={mutation.isPending}>
            {t([`action.${kind}.submit`, `action.${kind}.button`])}
          </button>
        </div>
      </div>
    </form>
  );
}
