// The jog buttons. A jog is repeated while its button is down, and ends on any doubt.

import { byId } from "./dom.js";

const REPEAT_MS = 100;
const KEYS = [" ", "Enter"];

export function wirePad(link) {
  const pad = byId("pad");
  const down = new Map(); // a pointer's id, or a key, to its button
  const chosen = () => pad.querySelector("input:checked").dataset;
  let timer = null;

  function send() {
    const jog = {};
    for (const { dataset } of new Set(down.values())) {
      jog[dataset.axis] = (jog[dataset.axis] ?? 0) + dataset.sign * chosen().deflection;
    }
    link.jog(jog);
    for (const button of pad.querySelectorAll("button")) {
      button.classList.toggle("down", [...down.values()].includes(button));
    }
    clearTimeout(timer);
    if (down.size) timer = setTimeout(send, REPEAT_MS);
  }

  function press(by, button) {
    if (!link.holding || !chosen().deflection) return;
    down.set(by, button);
    send();
  }

  const release = (by) => down.delete(by) && send();

  function releaseAll() {
    if (!down.size) return;
    down.clear();
    send();
  }

  for (const button of pad.querySelectorAll("button")) {
    button.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      // A touch is captured by default, which would hide its sliding off the button.
      if (button.hasPointerCapture(event.pointerId)) button.releasePointerCapture(event.pointerId);
      press(event.pointerId, button);
    });
    button.addEventListener("pointerleave", (event) => release(event.pointerId));
    button.addEventListener("keydown", (event) => {
      if (!KEYS.includes(event.key)) return;
      if (event.repeat) event.preventDefault(); // a held Enter would nudge again and again
      else press(event.key, button);
    });
    button.addEventListener("blur", () => KEYS.forEach(release));
    button.addEventListener("click", () => {
      const { axis, sign } = button.dataset;
      const step = axis === "turn" ? chosen().degrees : chosen().metres;
      if (step) link.command("move", { [axis]: sign * step });
    });
  }
  for (const name of ["pointerup", "pointercancel"]) addEventListener(name, (event) => release(event.pointerId));
  // macOS sends no keyup for another key while Command is down.
  addEventListener("keydown", (event) => !KEYS.includes(event.key) && releaseAll());
  addEventListener("keyup", (event) => release(event.key));
  for (const name of ["blur", "pagehide"]) addEventListener(name, releaseAll);
  document.addEventListener("visibilitychange", releaseAll);
  pad.addEventListener("change", releaseAll);
  pad.addEventListener("contextmenu", (event) => {
    event.preventDefault(); // a long touch would open it
  });
  byId("stop").addEventListener("pointerdown", releaseAll);
  link.listeners.push(() => link.holding || releaseAll());
}
