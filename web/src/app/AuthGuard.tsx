import { useTranslation } from "react-i18next";
import { Navigate, Outlet, useSearchParams } from "react-router";
import { hasRole, type Role, useOptionalArena, useSession } from "@/api/session";
import { SignInForm } from "@/components/SignInForm";
import { EmptyState, QueryFallback } from "@/components/States";

/** Renders the child route if the user has `requiredRole`, and the sign-in form otherwise. */
export function AuthGuard({ requiredRole }: { requiredRole: Role | "anyone" }) {
  const { t } = useTranslation("app");
  const session = useSession();
  const arena = useOptionalArena();
  const [searchParams] = useSearchParams();

  if (!session.data) {
    return <QueryFallback error={session.error} onRetry={session.refetch} />;
  }
  if (requiredRole === "anyone" || (session.data.voter && hasRole(arena, requiredRole)))
    return <Outlet />;

  const firstArena = session.data.arenas[0];
  if (!arena && firstArena && !searchParams.has("arena")) {
    const query = new URLSearchParams([...searchParams, ["arena", firstArena.name]]);
    return <Navigate replace to={`?${query}`} />;
  }
  const reason = !session.data.voter ? "invitation" : arena ? requiredRole : "closed";
  return (
    <EmptyState
      level={1}
      title={t(`authGuard.${reason}.title`)}
      hint={t(`authGuard.${reason}.hint`)}
    >
      <SignInForm />
    </EmptyState>
  );
}
