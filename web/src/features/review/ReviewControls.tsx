import { SkipForward, Undo2, Users } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import { ShortcutButton, useKeyboardShortcuts } from "@/components/shortcuts";
import { VoteButtons, type Winner } from "@/voting/VoteButtons";
import styles from "./Review.module.css";
import type { ReviewDraft } from "./useReviewQueue";

const MAX_NOTE_LENGTH = 5000;
const EMPTY_DRAFT: ReviewDraft = { note: "", second_opinion: false };

/** Stores drafts by item id, so that an item restored by undo keeps its note. */
export function useDrafts() {
  const [drafts, setDrafts] = useState<Record<string, ReviewDraft>>({});
  return {
    getDraft: (id: string) => drafts[id] ?? EMPTY_DRAFT,
    setDraft: (id: string, draft: ReviewDraft) => setDrafts({ ...drafts, [id]: draft }),
  };
}

interface Props {
  draft: ReviewDraft;
  onEdit: (draft: ReviewDraft) => void;
  /** Submits the review. Without a `winner`, the item is skipped. */
  onSubmit: (winner?: Winner) => void;
  children: ReactNode;
}

export function ReviewControls({ draft, onEdit, onSubmit, children }: Props) {
  const { t } = useTranslation("review");
  const noteRef = useRef<HTMLInputElement>(null);
  useKeyboardShortcuts({ n: () => noteRef.current?.focus() });
  return (
    <>
      <VoteButtons disabled={false} onVote={onSubmit} />
      <div className={styles.toolbar}>
        <label className={styles.note}>
          <input
            ref={noteRef}
            aria-label={t("note")}
            aria-keyshortcuts="n"
            placeholder={t("note")}
            maxLength={MAX_NOTE_LENGTH}
            value={draft.note}
            onChange={({ target }) => onEdit({ ...draft, note: target.value })}
            onKeyDown={({ key, nativeEvent, currentTarget }) => {
              if (["Enter", "Escape"].includes(key) && !nativeEvent.isComposing) {
                currentTarget.blur();
              }
            }}
          />
          <span aria-hidden="true">
            <kbd>N</kbd>
          </span>
        </label>
        <ShortcutButton
          shortcut="o"
          title={t("secondOpinionHint")}
          aria-pressed={draft.second_opinion}
          onPress={() => onEdit({ ...draft, second_opinion: !draft.second_opinion })}
        >
          <Users /> {t("secondOpinion")}
        </ShortcutButton>
        <ShortcutButton shortcut="s" onPress={() => onSubmit()}>
          <SkipForward /> {t("skip")}
        </ShortcutButton>
        {children}
      </div>
    </>
  );
}

/**
 * The undo button. Its label names `lastAction`, which also confirms that a shortcut was
 * registered.
 */
export function UndoButton({
  lastAction,
  onUndo,
}: {
  lastAction?: { winner?: Winner };
  onUndo: () => void;
}) {
  const { t } = useTranslation("review");
  const actionLabel = lastAction?.winner ? t(`voting:vote.${lastAction.winner}`) : t("skip");
  return (
    <ShortcutButton
      shortcut="u"
      className={`quiet small ${styles.undo}`}
      disabled={!lastAction}
      onPress={onUndo}
    >
      <Undo2 />{" "}
      <span aria-live="polite">
        {lastAction ? t("undoAction", { move: actionLabel }) : t("undo")}
      </span>
    </ShortcutButton>
  );
}
