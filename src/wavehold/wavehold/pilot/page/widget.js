// The compact form, for Cockpit.

import { setText } from "./dom.js";
import { Link } from "./link.js";
import { secretsUnder } from "./secret.js";
import { showFindings, showSummary, wireSummary } from "./summary.js";

/** Any site can frame this, so a secret is remembered only for the site in which it was given. */
function storageKey() {
  try {
    if (top.origin === origin && parent.origin === origin) return "wavehold-secret";
  } catch {}
  const framers = [...(location.ancestorOrigins ?? ["null"])];
  return framers.includes("null") ? null : `wavehold-secret in ${framers.join(" ")}`;
}

const [secrets, remember] = secretsUnder(storageKey());
// An empty secret is refused, where none at all would pass as the pilot's own page.
const link = new Link([...secrets, ""], remember);
wireSummary(link);
link.listeners.push(() => {
  const { status, task } = showSummary(link);
  setText("task", task);
  showFindings("sensors", (status.sensors ?? []).filter((each) => each.level !== "ok"));
});
