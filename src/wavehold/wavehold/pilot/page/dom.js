// Text reaches the page only through these, and so never as markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

const shown = new Map();

/** Leaves the element alone while `content` is the same, so that focus and selection stay. */
export function fill(id, content, toChildren) {
  const key = JSON.stringify(content);
  if (shown.get(id) !== key) byId(id).replaceChildren(...toChildren(content));
  shown.set(id, key);
}

export function setFigure(id, value, digits, unit) {
  const text = value == null ? "–" : value.toFixed(digits).replace(/^-(?=[0.]*$)/, "");
  fill(id, text, () => (value == null ? [text] : [text, unit === "°" ? unit : make("small", {}, unit)]));
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

let noticeTimer;

/** A refusal stays longer than a confirmation. */
export function notify(good, message, seconds = good ? 3 : 10) {
  const notice = byId("notice");
  notice.textContent = `${good ? "✓" : "✕"} ${sentence(message)}`;
  notice.className = good ? "good" : "bad";
  notice.hidden = !message;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), seconds * 1000);
}
