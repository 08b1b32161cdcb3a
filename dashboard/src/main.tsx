import "@mantine/core/styles.css";
import "@mantine/notifications/styles.css";
import "./style.css";

import { createTheme, MantineProvider } from "@mantine/core";
import { Notifications } from "@mantine/notifications";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";

import { queries } from "./api/client";
import { App } from "./App";

const nonce = document.querySelector<HTMLElement>("meta[property=csp-nonce]")?.nonce ?? "";
Object.assign(window, { __webpack_nonce__: nonce }); // where Mantine's scroll lock looks for it

const theme = createTheme({ primaryShade: 8, respectReducedMotion: true, cursorType: "pointer" });
// Mantine's own dimmed text is short of WCAG's contrast of 4.5.
const variables = () => ({
  variables: {},
  light: { "--mantine-color-dimmed": "#5c636a" },
  dark: { "--mantine-color-dimmed": "#a6a7ab" },
});

createRoot(document.getElementById("root")!).render(
  <MantineProvider
    theme={theme}
    defaultColorScheme="auto"
    getStyleNonce={() => nonce}
    cssVariablesResolver={variables}
  >
    <QueryClientProvider client={queries}>
      {/* Where they cover no button. */}
      <Notifications position={innerWidth > 900 ? "top-center" : "bottom-center"} />
      <App />
    </QueryClientProvider>
  </MantineProvider>,
);
