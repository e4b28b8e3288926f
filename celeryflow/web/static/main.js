import { render } from "preact";
import { Dialogs } from "./dialogs.js";
import { html, pageConfig } from "./ui.js";

const PAGES = {
  overview: async () => (await import("./overview.js")).Overview,
  flow: async () => (await import("./flow.js")).Flow,
  runs: async () => (await import("./runs.js")).Runs,
  run: async () => (await import("./run.js")).Run,
  dependencies: async () => (await import("./dependencies.js")).Dependencies,
  capacity: async () => (await import("./capacity.js")).Capacity,
};

const Page = await PAGES[pageConfig.page]();
render(
  html`<${Page} /><${Dialogs} />${pageConfig.writeRestriction && html`<p class="cf-muted cf-write-restriction">${pageConfig.writeRestriction}</p>`}`,
  document.getElementById("flows"),
);
