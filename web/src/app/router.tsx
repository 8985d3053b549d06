import { createBrowserRouter } from "react-router";
import { LoadingState } from "@/components/States";
import { AppShell } from "./AppShell";
import { AuthGuard } from "./AuthGuard";
import { NotFoundPage, UnexpectedErrorPage } from "./ErrorPages";
import { pages } from "./pages";

export const router = createBrowserRouter([
  {
    element: <AppShell />,
    hydrateFallbackElement: <LoadingState />,
    children: [
      ...pages.map(({ path, load, role = "voter" }) => ({
        element: <AuthGuard requiredRole={role} />,
        errorElement: <UnexpectedErrorPage />,
        children: [{ path, lazy: async () => ({ Component: (await load()).default }) }],
      })),
      { path: "*", element: <NotFoundPage /> },
    ],
  },
]);
