// The connection to the server: its status as it changes, and commands.

import { notify } from "./dom.js";

const STALE_SECONDS = 1;
const RECONNECT_SECONDS = 3;
const ANSWER_MS = 5000;
const TRAIL_POINTS = 2000;

const now = () => performance.now() / 1000;

export class Link {
  /** connecting, locked, lost, silent (the control loop is) or live */
  condition = "connecting";
  status = {};
  trail = [];
  #socket = null;
  #busy = false;
  #time = null; // the server's, in its last message
  #offset = Infinity; // our clock less the server's, by its least delayed message
  #heard = now();
  #tried = -Infinity;
  #silent = false;
  #locked = false;

  /** `secrets` are tried in turn; null among them stands for none. */
  constructor(secrets, remember) {
    this.secrets = secrets;
    this.secret = secrets[0];
    this.remember = remember;
    this.listeners = [];
    setInterval(() => this.#watch(), 200);
    this.#connect();
  }

  get holding() {
    return this.condition === "live" && this.status.state !== "disengaged";
  }

  /** Seconds since the data on show was true. */
  get age() {
    return now() - this.#heard;
  }

  async unlock(secret) {
    this.secrets = [secret];
    await this.#connect();
    if (this.#locked) notify(false, "that is not the secret");
  }

  #fetch(path, options = {}, secret = this.secret) {
    const headers = secret === null ? {} : { Authorization: `Bearer ${secret}` };
    const timeout = new AbortController();
    setTimeout(() => timeout.abort(), ANSWER_MS);
    return fetch(`api/${path}`, { headers, signal: timeout.signal, ...options });
  }

  /** Throws an error whose message is for the pilot. */
  async request(path, options) {
    let response, content;
    try {
      response = await this.#fetch(path, options);
      content = await response.json();
    } catch {
      throw new Error("wavehold did not answer");
    }
    if (!response.ok) throw new Error(content.message);
    return content;
  }

  /** The server drops a command that is based on an old view, so none acts late. */
  async command(name, fields = {}) {
    try {
      const body = JSON.stringify({ ...fields, as_of: this.#time });
      notify(true, (await this.request(name, { method: "POST", body })).message);
      return true;
    } catch (error) {
      notify(false, error.message);
      return false;
    }
  }

  /** It needs neither the live channel nor fresh data, and outlasts a closing tab. */
  async stop() {
    const warn = (why) =>
      notify(false, `STOP is not confirmed: ${why}. Disarm from the ground station`, 30);
    const slow = setTimeout(warn, 1000, "no answer yet");
    const send = () => this.request("stop", { method: "POST", keepalive: true });
    try {
      notify(true, (await send().catch(send)).message || "stopped");
    } catch (error) {
      warn(error.message);
    }
    clearTimeout(slow);
  }

  jog(deflections) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return;
    this.#socket.send(JSON.stringify({ ...deflections, as_of: this.#time }));
  }

  async #connect() {
    this.#busy = true;
    try {
      // A refused websocket does not say why, so a plain request finds the secret that works.
      for (const secret of this.secrets) {
        const response = await this.#fetch("status", {}, secret);
        this.#locked = [401, 403].includes(response.status);
        if (this.#locked) continue;
        if (response.ok && secret) this.remember(secret);
        this.secret = secret;
        this.#open();
        break;
      }
    } catch {
      // #watch tries again.
    }
    this.#busy = false;
    this.#tried = now();
  }

  #open() {
    const url = new URL("api/live", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    this.#close();
    this.#socket = new WebSocket(url, ["wavehold", ...(this.secret ? [`secret.${this.secret}`] : [])]);
    this.#offset = Infinity;
    this.#socket.onmessage = (event) => this.#take(JSON.parse(event.data));
    this.#socket.onclose = () => {
      this.#close();
      this.#update();
    };
  }

  #close() {
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
  }

  #take(message) {
    if (message.refused) return notify(false, message.refused);
    // A message that waited on the way counts from when it was sent. The creep allows for drift.
    this.#offset = Math.min(this.#offset + 1e-4, now() - message.time);
    this.#heard = message.time + this.#offset;
    this.#time = message.time;
    this.#silent = message.silent;
    this.status = { ...(message.whole ? {} : this.status), ...message.status };
    if (message.whole || message.trail.length) {
      this.trail = [...(message.whole ? [] : this.trail), ...message.trail].slice(-TRAIL_POINTS);
    }
    this.#update();
  }

  #watch() {
    const waited = now() - this.#tried;
    const stuck = Math.min(this.age, waited) > RECONNECT_SECONDS;
    if (!this.#busy && !this.#locked && (this.#socket ? stuck : waited > 0.5)) this.#connect();
    if (this.condition !== "live" || this.age > STALE_SECONDS) this.#update();
  }

  #update() {
    const fresh = this.#socket && this.#offset < Infinity && this.age <= STALE_SECONDS;
    if (fresh) this.condition = this.#silent ? "silent" : "live";
    else if (this.#locked) this.condition = "locked";
    else this.condition = this.#time === null && this.age < 2 ? "connecting" : "lost";
    for (const listener of this.listeners) listener();
  }
}
