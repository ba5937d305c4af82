// The plan view, north up, about the hold point. Points are [north, east], in metres.

import { byId } from "./dom.js";

const INK = "#000";
const BLUE = "#0b3d91";
const PURPLE = "#7a1fa2";
const RED = "#b00012";
const LEAST_REACH = 2;
const ZOOM_STEP = 2;
const DASHES = [[], [14, 7], [4, 6], [14, 6, 4, 6]];

export const pointOf = (place) => [place.north, place.east];
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** From a place, in its level axes. */
export function offsetFrom({ north, east, heading }, forward, right) {
  const [cos, sin] = [Math.cos, Math.sin].map((f) => f((heading * Math.PI) / 180));
  return [north + forward * cos - right * sin, east + forward * sin + right * cos];
}

function middleOf(points) {
  const [norths, easts] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [norths, easts].map((values) => (Math.min(...values) + Math.max(...values)) / 2);
}

function roundUp(length, steps) {
  const decade = 10 ** Math.floor(Math.log10(length));
  return decade * [...steps, 10].find((step) => step * decade >= length * (1 - 1e-9));
}

export class Plan {
  #canvas = byId("plan");
  #pen = this.#canvas.getContext("2d");
  #centre = [0, 0];
  #reach = LEAST_REACH; // from the centre to the nearer edge
  #fitted = true;
  #scale = 1; // pixels to a metre
  #size = [0, 0];

  constructor(onTap) {
    const zoom = (factor) => () => {
      this.#fitted = false;
      this.#reach = Math.min(Math.max(this.#reach * factor, 0.125), 1e5);
    };
    byId("zoom-in").addEventListener("click", zoom(1 / ZOOM_STEP));
    byId("zoom-out").addEventListener("click", zoom(ZOOM_STEP));
    byId("zoom-fit").addEventListener("click", () => (this.#fitted = true));
    this.#canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      const [[width, height], [north, east]] = [this.#size, this.#centre];
      onTap([north - (offsetY - height / 2) / this.#scale, east + (offsetX - width / 2) / this.#scale]);
    });
    new ResizeObserver(([{ contentRect }]) => (this.#size = [contentRect.width, contentRect.height])).observe(this.#canvas);
  }

  #pixel([north, east]) {
    const [width, height] = this.#size;
    return [width / 2 + (east - this.#centre[1]) * this.#scale, height / 2 - (north - this.#centre[0]) * this.#scale];
  }

  #stroke(pixels, colour, width, dash = []) {
    const pen = this.#pen;
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
    pen.setLineDash(dash);
    pen.beginPath();
    for (const pixel of pixels) pen.lineTo(...pixel);
    pen.stroke();
  }

  #line(points, ...style) {
    this.#stroke(points.map((point) => this.#pixel(point)), ...style);
  }

  #ring(point, radius, colour) {
    const [x, y] = this.#pixel(point);
    this.#stroke([], colour, 3);
    this.#pen.arc(x, y, radius, 0, 2 * Math.PI);
    for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
      this.#pen.moveTo(x + dx * radius, y + dy * radius);
      this.#pen.lineTo(x + dx * (radius + 8), y + dy * (radius + 8));
    }
    this.#pen.stroke();
  }

  #label(text, [x, y], colour = INK) {
    const pen = this.#pen;
    Object.assign(pen, { font: "bold 18px system-ui, sans-serif", strokeStyle: "#fff", lineWidth: 5, fillStyle: colour });
    pen.setLineDash([]);
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  }

  #grid() {
    const [width, height] = this.#size;
    const step = roundUp(60 / this.#scale, [1, 2, 5]);
    const [x0, y0] = this.#pixel(this.#centre.map((each) => Math.round(each / step) * step));
    const gap = step * this.#scale;
    for (let x = x0 % gap; x < width; x += gap) this.#stroke([[x, 0], [x, height]], "#c3c9d0", 1);
    for (let y = y0 % gap; y < height; y += gap) this.#stroke([[0, y], [width, y]], "#c3c9d0", 1);
    const base = height - 14;
    this.#stroke([[14, base - 8], [14, base], [14 + gap, base], [14 + gap, base - 8]], INK, 3);
    this.#label(step < 1 ? `${Math.round(step * 100)} cm` : `${step} m`, [22, base - 10]);
    this.#label("↑ N", [12, 26]);
  }

  #vehicle(place, fresh) {
    const corners = [[20, 0], [-13, 13], [-6, 0], [-13, -13], [20, 0]];
    this.#line(corners.map(([ahead, right]) => offsetFrom(place, ahead / this.#scale, right / this.#scale)), INK, 5);
    this.#pen.fillStyle = fresh ? "#ffd21f" : "#fff";
    this.#pen.fill();
  }

  #frame(centre, points) {
    const [width, height] = this.#size;
    const half = Math.min(width, height) / 2;
    this.#centre = centre;
    if (this.#fitted) {
      const needed = points.reduce(
        (most, [north, east]) =>
          Math.max(most, (Math.abs(north - centre[0]) * 2.2 * half) / height, (Math.abs(east - centre[1]) * 2.2 * half) / width),
        LEAST_REACH,
      );
      // It shrinks only by a wide margin, so that the scale does not flicker.
      if (needed > this.#reach || needed <= this.#reach / 1.5) this.#reach = roundUp(needed, [1, 1.5, 2, 3, 4, 5, 7]);
    }
    this.#scale = half / this.#reach;
  }

  draw({ status, trail, preview, target, fresh }) {
    const [width, height] = this.#size;
    if (!width || !height) return;
    const pixels = this.#size.map((each) => Math.round(each * devicePixelRatio));
    if (this.#canvas.width !== pixels[0] || this.#canvas.height !== pixels[1]) {
      [this.#canvas.width, this.#canvas.height] = pixels;
    }
    this.#pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.#pen.clearRect(0, 0, width, height);

    const { place, search = [] } = status;
    const engaged = status.state !== "disengaged";
    const reference = engaged ? status.reference : null;
    const path = (engaged && status.task?.path) || [];
    const anchor = reference ?? place;
    const outlines = search.flatMap((area) => area.outline);
    const points = [...path, ...preview, ...outlines, ...(place ? [pointOf(place)] : [])];
    if (outlines.length) this.#frame(middleOf(points), points);
    else this.#frame(anchor ? pointOf(anchor) : this.#centre, points);

    this.#grid();
    search.forEach(({ centre, outline }, index) => {
      this.#line([...outline, ...outline.slice(0, 1)], RED, 3, DASHES[index % DASHES.length]);
      this.#pen.fillStyle = "#b0001214";
      this.#pen.fill();
      const north = outline.reduce((top, point) => (point[0] > top[0] ? point : top), centre);
      this.#label(`${index + 1}`, this.#pixel(north).map((each) => each - 5), RED);
    });
    this.#line(trail, "#59636e", 2);
    this.#line(path, BLUE, 5);
    if (path.length) this.#ring(path.at(-1), 5, BLUE);
    this.#line(preview, PURPLE, 4, DASHES[1]);
    if (reference) this.#ring(pointOf(reference), 26, BLUE);
    if (target && anchor) {
      this.#line([pointOf(anchor), target], PURPLE, 3, DASHES[2]);
      this.#ring(target, 12, PURPLE);
    }
    if (place) this.#vehicle(place, fresh);
    if (place && !fresh) this.#label("last known", this.#pixel(pointOf(place)).map((each) => each + 24));
  }
}
