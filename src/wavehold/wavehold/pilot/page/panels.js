// The panels that load when they are opened: past dives, and the set-up for Cockpit.

import { byId, make } from "./dom.js";

const POLL_MS = 500;

function diveRow(link, { name, ended, bytes }) {
  const when = new Date(ended * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const facts = `${name === link.status.recording ? "recording now" : when}, ${(bytes / 1e6).toFixed(1)} MB`;
  const outcome = make("em", {});
  const button = make("button", { ariaLabel: `Report of ${name}` }, "Report");
  button.addEventListener("click", async () => {
    const path = `dives/${encodeURIComponent(name)}/report`;
    button.disabled = true;
    outcome.replaceChildren("Making the report…");
    try {
      let report = await link.request(path, { method: "POST" });
      while (report.state === "working") {
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        report = await link.request(path);
      }
      if (report.state !== "ready") throw new Error(report.message || "there is no report");
      outcome.replaceChildren(
        make("a", { href: report.url, target: "_blank", rel: "noopener noreferrer" }, "Open"),
        make("a", { href: report.url, download: `${name}.html` }, "Save"),
      );
    } catch (error) {
      outcome.replaceChildren(`✕ ${error.message}`);
    }
    button.disabled = false;
  });
  return make("li", {}, make("p", {}, make("b", {}, name), make("small", {}, facts), outcome), button);
}

async function showDives(link) {
  const dives = await link.request("dives");
  const rows = dives.map((dive) => diveRow(link, dive));
  byId("dives").replaceChildren(...(rows.length ? rows : [make("li", {}, "No dive is recorded yet.")]));
}

async function showCockpit(link) {
  const { secret, actions } = await link.request("cockpit");
  byId("widget-address").value = new URL(`widget#secret=${secret}`, location.href);
  byId("widget-address").onfocus = ({ target }) => target.select();
  const rows = Object.entries(actions).map(([name, action]) => {
    const file = JSON.stringify({ ...action, url: new URL(action.url, location.href) }, null, 1);
    const href = `data:application/json,${encodeURIComponent(file)}`;
    const download = `wavehold-${name}.json`;
    return make("li", {}, make("a", { href, download }, download));
  });
  byId("cockpit-actions").replaceChildren(...rows);
}

export const PANELS = { dives: showDives, cockpit: showCockpit };
