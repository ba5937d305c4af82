// The forms: set points, the orbit and routes.

import { byId, notify, setText } from "./dom.js";
import { offsetFrom } from "./plan.js";

/** A text field, since a browser's number field can silently read "1,5" as 15. */
function numberIn(input) {
  const text = input.value.trim().replace(",", ".").replace("−", "-");
  return /^[-+]?(\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : NaN;
}

function onSubmit(form, send) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const given = [...form.querySelectorAll("input")].filter((input) => input.value.trim());
    const bad = given.find((input) => Number.isNaN(numberIn(input)));
    if (bad || !(given.length || form.id)) notify(false, `${(bad ?? form[0]).name} should be a number, with no unit`);
    else send(Object.fromEntries(given.map((input) => [input.name, numberIn(input)])));
  });
}

function describe(name, waypoints) {
  let [length, last] = [0, { forward: 0, right: 0, down: 0 }];
  for (const each of waypoints) {
    length += Math.hypot(each.forward - last.forward, each.right - last.right, each.down - last.down);
    last = each;
  }
  const downs = waypoints.map((each) => each.down);
  const [deeper, higher] = [Math.max(0, ...downs), -Math.min(0, ...downs)];
  return [
    `${name}: ${waypoints.length} waypoint${waypoints.length > 1 ? "s" : ""}`,
    `${length.toFixed(1)} m long`,
    deeper && `up to ${deeper.toFixed(1)} m deeper`,
    higher && `up to ${higher.toFixed(1)} m shallower`,
  ].filter(Boolean).join(", ");
}

/** Returns a function that gives the line of what the open panel would start, from a place. */
export function wireOrders(link) {
  const hint = byId("route-about").textContent;
  let waypoints = null;

  function load(route, about = hint) {
    waypoints = route;
    setText("route-about", about);
    byId("route-form").hidden = byId("route-clear").hidden = !route;
  }

  for (const form of document.querySelectorAll("form[data-order]")) {
    onSubmit(form, async (fields) => (await link.command(form.dataset.order, fields)) && form.reset());
  }
  onSubmit(byId("route-form"), (fields) => link.command("route", { ...fields, waypoints }));
  byId("route-open").addEventListener("click", () => byId("route-file").click());
  byId("route-clear").addEventListener("click", () => load(null));
  byId("route-file").addEventListener("change", async ({ target }) => {
    const [file] = target.files;
    if (!file) return;
    load(null, "Reading…");
    try {
      // One byte past the server's limit draws its refusal, without sending a whole video.
      const route = await link.request("route-file", { method: "POST", body: file.slice(0, 2_000_001) });
      load(route.waypoints, describe(file.name, route.waypoints));
    } catch (error) {
      load(null, `✕ ${file.name}: ${error.message}`);
    }
    target.value = ""; // so that the same file can be opened again once it is edited
  });

  // A second start would set off from wherever the first had got to, with no preview.
  const underWay = () => link.holding && ["route", "orbit"].includes(link.status.task.kind);
  link.listeners.push(() => {
    for (const button of document.querySelectorAll(".stacked button")) button.disabled = underWay();
  });

  return (tab, start) => {
    if (!start || underWay()) return [];
    if (tab === "route" && waypoints) {
      return [{ forward: 0, right: 0 }, ...waypoints].map(({ forward, right }) => offsetFrom(start, forward, right));
    }
    const { radius, angle } = byId("orbit-form").elements;
    const [ahead, degrees] = [numberIn(radius), angle.value.trim() ? numberIn(angle) : 360];
    if (tab !== "orbit" || !(ahead > 0 && ahead < 1e4) || !degrees) return [];
    return Array.from({ length: 61 }, (_, step) => {
      const turned = (Math.max(-360, Math.min(360, degrees)) * step * Math.PI) / (60 * 180);
      return offsetFrom(start, ahead * (1 - Math.cos(turned)), ahead * Math.sin(turned));
    });
  };
}
