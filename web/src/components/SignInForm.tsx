import { useState } from "react";
import { useTranslation } from "react-i18next";
import { useSignIn } from "@/api/session";
import { ErrorNotice } from "./Notice";
import styles from "./SignInForm.module.css";

export function SignInForm() {
  const { t } = useTranslation("components");
  const [inputValue, setInputValue] = useState("");
  const signIn = useSignIn();
  // The input is a token, or an invitation link with the token in its URL fragment.
  const token = inputValue.slice(inputValue.indexOf("#") + 1).trim();
  return (
    <form
      className={styles.signIn}
      onSubmit={(event) => {
        event.preventDefault();
        signIn.mutate(token);
      }}
    >
      <label className="field">
        {t("signIn.token")}
        <input
          type="password"
          autoComplete="off"
          required
          value={inputValue}
          onChange={(event) => setInputValue(event.target.value)}
        />
      </label>
      <ErrorNotice error={signIn.error} />
      <button type="submit" className="button primary" disabled={signIn.isPending}>
        {t("signIn.action")}
      </button>
    </form>
  );
}
