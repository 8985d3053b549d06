import { useEffect, useState } from "react";
import { useTranslation } from "react-i18next";
import { buildArenaUrl } from "@/api/client";
import { useSignIn } from "@/api/session";
import { ErrorText } from "@/components/Notice";
import { SignInForm } from "@/components/SignInForm";
import { EmptyState, LoadingState } from "@/components/States";

/**
 * Signs in from `/join#TOKEN`. The token is in the URL fragment so that it appears in no server
 * log.
 */
export default function JoinPage() {
  const { t } = useTranslation("join");
  const [token] = useState(location.hash.slice(1));
  const { mutate, error } = useSignIn();
  useEffect(() => {
    if (!location.hash) return;
    history.replaceState(history.state, "", buildArenaUrl("/join"));
    mutate(token);
  }, [token, mutate]);

  if (token && !error) return <LoadingState />;
  return (
    <EmptyState
      level={1}
      title={t(error ? "failed" : "title")}
      hint={error ? <ErrorText error={error} /> : t("components:signIn.invitationHint")}
    >
      <SignInForm />
    </EmptyState>
  );
}
