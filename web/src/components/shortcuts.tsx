import { type ComponentProps, type ReactNode, useEffectEvent, useLayoutEffect } from "react";

/**
 * Registers `handlers` by lower-case `KeyboardEvent.key`. Events from form fields and dialogs are
 * ignored.
 */
export function useKeyboardShortcuts(handlers: Record<string, (() => void) | false | undefined>) {
  const handleKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const handler = handlers[event.key.toLowerCase()];
    const isTyping = (event.target as Element).closest("input, textarea, select, [role=dialog]");
    if (!handler || isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    handler();
  });
  // A layout effect attaches the listener before the first paint, so no key press is missed.
  useLayoutEffect(() => {
    document.addEventListener("keydown", handleKeyDown);
    return () => document.removeEventListener("keydown", handleKeyDown);
  }, []);
}

interface ShortcutButtonProps extends ComponentProps<"button"> {
  /** The shortcut key, as a lower-case letter. */
  shortcut: string;
  onPress: () => void;
}

/** A button that calls `onPress` on click or when the `shortcut` key is pressed. */
export function ShortcutButton({
  shortcut,
  onPress,
  className = "quiet small",
  children,
  ...buttonProps
}: ShortcutButtonProps) {
  useKeyboardShortcuts({ [shortcut]: !buttonProps.disabled && onPress });
  return (
    <button
      type="button"
      className={`button ${className}`}
      aria-keyshortcuts={shortcut}
      onClick={() => onPress()}
      {...buttonProps}
    >
      {children}
      <ShortcutHint>{shortcut.toUpperCase()}</ShortcutHint>
    </button>
  );
}

/** Displays a shortcut key. It is hidden from screen readers, which use `aria-keyshortcuts`. */
export function ShortcutHint({ children }: { children: ReactNode }) {
  return (
    <span className="row" aria-hidden="true">
      <kbd>{children}</kbd>
    </span>
  );
}
