// The pilot's page.

import { byId, fill, make, notify, sentence, setFigure, setText } from "./dom.js";
import { Link } from "./link.js";
import { wireOrders } from "./orders.js";
import { wirePad } from "./pad.js";
import { PANELS } from "./panels.js";
import { distance, Plan, pointOf } from "./plan.js";
import { secretsUnder } from "./secret.js";
import { showFindings, showSummary, wireSummary } from "./summary.js";

const AXES = { surge: "Along", sway: "Across", heave: "Depth", yaw: "Heading", pitch: "Pitch", roll: "Roll" };
// A question lapses, and takes no answer so soon that a double tap could give it.
const QUESTION_MS = 10_000;
const DOUBLE_TAP_MS = 400;

class Question {
  #asked = -Infinity;

  ask(subject) {
    [this.subject, this.#asked] = [subject, performance.now()];
  }

  close() {
    this.#asked = -Infinity;
  }

  get open() {
    return performance.now() - this.#asked < QUESTION_MS;
  }

  get answerable() {
    return this.open && performance.now() - this.#asked > DOUBLE_TAP_MS;
  }
}

const [secrets, remember] = secretsUnder("wavehold-secret");
if (location.hash) history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());
const link = new Link([...secrets, null], remember);
wireSummary(link);
wirePad(link);
const previewOf = wireOrders(link);
const [arming, going] = [new Question(), new Question()];
const plan = new Plan((point) => link.holding && going.ask(point));
let tab = "set";

const compass = (degrees) => ((Math.round(degrees) % 360) + 360) % 360;

function showVehicle(status) {
  const facts = [
    status.practice && "Practice",
    status.vehicle,
    status.mode,
    status.voltage != null && `${status.voltage.toFixed(1)}\u00a0V`,
  ];
  const arm = status.connected ? (status.armed ? "Armed" : "Disarmed") : "No vehicle";
  fill("vehicle", [status.state ? arm : "–", facts.filter(Boolean).join(" · ")], ([first, rest]) => [
    make("b", {}, first),
    make("small", {}, rest),
  ]);
  if (!status.connected || status.armed) arming.close();
  // With stale data, Disarm stays on offer.
  const armed = Boolean(link.status.armed);
  byId("arm").hidden = armed;
  byId("arm").disabled = !status.connected;
  byId("disarm").hidden = !armed;
  byId("arm-question").hidden = !arming.open;
  byId("arm-confirm").disabled = !arming.answerable;

  byId("reserve-bar").value = status.reserve ?? 0;
  const { place, altitude } = status.connected ? status : {};
  setFigure("now-depth", place?.depth, 2, " m");
  setFigure("now-altitude", altitude, 1, " m");
  setFigure("now-heading", place && compass(place.heading), 0, "°");
  setFigure("now-pitch", place?.pitch, 0, "°");
}

function showHealth({ axes = [], axes_held = [], sensors = [], checks = [] }) {
  const driven = Object.keys(AXES).filter((axis) => axes.includes(axis));
  fill("axes", driven.map((axis) => [AXES[axis], axes_held.includes(axis)]), (rows) =>
    rows.map(([name, held]) =>
      make("li", { className: held ? "held" : "free", ariaLabel: `${name}: ${held ? "held" : "free"}` }, `${held ? "●" : "○"} ${name}`),
    ),
  );
  showFindings("sensors", sensors);
  const problems = ["failed", "warning"].flatMap((level) => checks.filter((each) => each.level === level));
  const passed = checks.filter((each) => each.level === "ok");
  showFindings("problems", problems);
  showFindings("passed", passed);
  byId("problems-box").hidden = !problems.length;
  byId("fix").hidden = !problems.some((each) => each.fixable);
  byId("passed-box").hidden = !checks.length;
  setText("passed-count", `Checks passed: ${passed.length} of ${checks.length}`);
}

function showSearch({ search = [], place }) {
  byId("search-box").hidden = !search.length;
  const from = place ? `, from the last known place at ${place.depth.toFixed(1)} m deep` : "";
  setText("search-title", `Where to search${from}. Each case has a 95% chance in its area.`);
  const rows = search.map(({ label, centre }) => {
    if (!place) return sentence(label);
    const bearing = compass((Math.atan2(centre[1] - place.east, centre[0] - place.north) * 180) / Math.PI);
    return `${sentence(label)}: ${distance(centre, pointOf(place)).toFixed(0)} m towards ${bearing}°`;
  });
  fill("search", rows, () => rows.map((row) => make("li", {}, row)));
}

function showPlan(status, task) {
  const start = (link.holding && status.reference) || status.place;
  if (!link.holding || !start) going.close();
  byId("go").hidden = byId("go-cancel").hidden = !going.open;
  byId("go").disabled = !going.answerable;
  if (going.open) setText("go", `Go ${distance(going.subject, pointOf(start)).toFixed(1)} m`);
  setText("task", task || (link.holding && !going.open ? "Tap the plan to choose a place" : ""));
  plan.draw({
    status: link.status,
    trail: link.trail,
    preview: previewOf(tab, start),
    target: going.open ? going.subject : null,
    fresh: Boolean(status.connected),
  });
}

function showControls({ reference, task, axes = [] }) {
  for (const fieldset of document.querySelectorAll(".needs-hold")) fieldset.disabled = !link.holding;
  byId("pitch-form").hidden = axes.length > 0 && !axes.includes("pitch");
  const kept = { ...reference, heading: reference && compass(reference.heading), altitude: task?.altitude };
  for (const input of document.querySelectorAll("[data-order=hold] input")) {
    const digits = ["depth", "altitude"].includes(input.name) ? 2 : 0;
    input.placeholder = (link.holding && kept[input.name]?.toFixed(digits)) || "";
  }
}

function show() {
  const { status, task } = showSummary(link);
  const title = `${byId("state").textContent} · wavehold`;
  if (document.title !== title) document.title = title;
  if (document.hidden) return;
  showVehicle(status);
  showHealth(status);
  showSearch(link.status);
  showPlan(status, task);
  showControls(status);
}

const CLICKS = {
  arm: () => arming.ask(),
  "arm-cancel": () => arming.close(),
  "arm-confirm": () => {
    if (arming.answerable) link.command("arm");
    arming.close();
  },
  disarm: () => link.command("disarm"),
  fix: () => link.command("fix"),
  "go-cancel": () => going.close(),
  go: () => {
    if (going.answerable) link.command("goto", { north: going.subject[0], east: going.subject[1] });
    going.close();
  },
};
for (const [id, act] of Object.entries(CLICKS)) byId(id).addEventListener("click", act);

for (const choice of document.getElementsByName("tab")) {
  choice.checked = choice.value === tab; // a reload may have restored another
  choice.addEventListener("click", () => {
    tab = choice.value;
    for (const panel of document.querySelectorAll("[data-tab]")) panel.hidden = panel.dataset.tab !== tab;
    PANELS[tab]?.(link).catch((error) => notify(false, error.message));
  });
}
link.listeners.push(show);
