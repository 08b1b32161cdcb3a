import { defineConfig } from "vite";

export default defineConfig({
  html: { cspNonce: "STYLE_NONCE" }, // app/http/page.py replaces it in each reply
  build: {
    outDir: "../app/static",
    emptyOutDir: true,
    license: { fileName: "assets/licenses.md" },
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1500,
    rolldownOptions: {
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
});
