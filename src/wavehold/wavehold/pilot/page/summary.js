// What the page and the widget share: the state, Hold and Stop, the errors and the task.

import { byId, fill, make, notify, sentence, setFigure, setText } from "./dom.js";
import { isSecret } from "./secret.js";

const MARKS = { ok: "✓", warning: "!", failed: "✕" };
const TASKS = { holding: "Holding", steering: "Steering", moving: "Moving", route: "On the route", orbit: "Orbiting" };

function findingRows(findings) {
  return findings.map(({ name, level, detail, fix }) =>
    make(
      "li",
      { className: level },
      make("span", { className: "mark", role: "img", ariaLabel: level }, MARKS[level]),
      make(
        "p",
        {},
        make("b", {}, name),
        detail.startsWith(`${name} `) ? detail.slice(name.length) : ` ${detail}`,
        fix && level !== "ok" ? make("em", {}, sentence(fix)) : "",
      ),
    ),
  );
}

/** A style, a headline and its reason. */
function headline({ condition, status, age }) {
  const advice = "The vehicle may still be under thrust: use the ground station.";
  if (condition === "connecting") return [condition, "Connecting", ""];
  if (condition === "locked") return [condition, "Locked", "Enter the secret to see and command the vehicle."];
  if (condition === "lost") return ["lost", "✕ No connection", `No word from wavehold for ${Math.ceil(age)} s. ${advice}`];
  if (condition === "silent") return ["lost", "✕ No data", `The control loop is silent. ${advice}`];
  const reason = sentence(status.reason);
  if (status.lost_for != null) {
    const seconds = Math.round(status.lost_for);
    const since = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
    return ["lost", "✕ Vehicle lost", `No link for ${since}. ${reason}`];
  }
  if (status.state === "engaged") return ["engaged", `● ${status.task.paused ? "Paused" : TASKS[status.task.kind]}`, reason];
  if (status.state === "fallback") return ["fallback", "▲ Fallback", reason];
  const next = status.refusal ? `Cannot hold yet: ${status.refusal}` : "Ready: press Hold";
  const repeats = !reason || status.reason === status.refusal;
  return ["disengaged", "○ Not holding", repeats ? next : `${reason.replace(/\.$/, "")}. ${next}`];
}

function taskText({ task, state }) {
  if (!task || state === "disengaged") return "";
  const left = task.remaining > 0 ? `${task.remaining.toFixed(1)} m to go` : "";
  const altitude = task.altitude == null ? "" : `keeping ${task.altitude.toFixed(1)} m off the bottom`;
  return sentence([task.paused && "paused", left, altitude].filter(Boolean).join(", "));
}

/** Returns the status to show, which is empty unless it is fresh. */
export function showSummary(link) {
  const live = link.condition === "live";
  const status = live ? link.status : {};
  const [style, state, reason] = headline(link);
  document.body.dataset.state = style;
  setText("state", state);
  setText("reason", reason);
  byId("unlock").hidden = link.condition !== "locked";
  setText("hold", link.holding ? "Hold here" : "Hold");
  byId("hold").disabled = !link.holding && (!live || Boolean(status.refusal));

  const centimetres = (metres) => (metres == null ? null : metres * 100);
  for (const name of ["horizontal", "depth"]) {
    const error = centimetres(status.error?.[name]);
    setFigure(`error-${name}`, error, error < 99.95 ? 1 : 0, " cm");
  }
  setFigure("error-heading", status.error?.heading, 1, "°");
  setFigure("reserve", status.reserve == null ? null : status.reserve * 100, 0, "%");

  const { kind, paused } = link.holding ? status.task : {};
  // Each keeps its own place, so that a double tap on Pause does not resume.
  byId("pause").hidden = byId("resume").hidden = !paused && !["route", "orbit", "moving"].includes(kind);
  byId("pause").disabled = Boolean(paused);
  byId("resume").disabled = !paused;
  return { status, task: taskText(status) };
}

export function wireSummary(link) {
  // On the way down, since a finger that slips makes no click.
  let pressed = false;
  byId("stop").addEventListener("pointerdown", () => {
    pressed = true;
    link.stop();
  });
  byId("stop").addEventListener("click", (event) => {
    if (!pressed || event.detail === 0) link.stop(); // from a key or a screen reader
    pressed = false;
  });
  addEventListener("keydown", (event) => event.key === "Escape" && !event.repeat && link.stop(), true);

  byId("hold").addEventListener("click", () => {
    link.command(link.holding ? "hold" : "engage");
    byId("hold").blur(); // so that a stray Space or Enter cannot engage again
  });
  for (const name of ["pause", "resume"]) byId(name).addEventListener("click", () => link.command(name));
  byId("unlock").addEventListener("submit", (event) => {
    event.preventDefault();
    const secret = byId("secret").value.trim().split("secret=").pop();
    if (isSecret(secret)) link.unlock(secret);
    else notify(false, "that is not the secret");
    byId("secret").value = "";
  });
}

export const showFindings = (id, findings) => fill(id, findings, findingRows);
