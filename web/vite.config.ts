import react from "@vitejs/plugin-react";
import { defineConfig, type Plugin } from "vite";

/** Removes KaTeX's WOFF and TTF font sources, because every supported browser loads WOFF2. */
const woff2Only: Plugin = {
  name: "woff2-only",
  enforce: "pre",
  transform: (css, id) =>
    id.endsWith("katex.min.css")
      ? css.replace(/,url\([^)]+\.(woff|ttf)\) format\("\w+"\)/g, "")
      : null,
};

export default defineConfig({
  plugins: [react(), woff2Only],
  resolve: { tsconfigPaths: true },
  build: {
    outDir: "../src/leitai/server/static",
    emptyOutDir: true,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    license: { fileName: "assets/licenses.txt" },
  },
  server: { proxy: { "/api": { target: "http://127.0.0.1:8000", changeOrigin: false } } },
});
