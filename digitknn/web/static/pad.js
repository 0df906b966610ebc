// A square canvas to draw on with mouse, touch or pen. The page and the notebook both use it.

const SIZE = 280; // of the exported picture; strokes are kept in these units
const NIB = { lineWidth: 13, lineCap: "round", lineJoin: "round" };
// How far a tap may slip, in CSS pixels. Beyond that it is a stroke.
const SLIP = 5;
const SLIP_ON_PICTURE = 30;
const BLANK = { strokes: [], picture: null };

export class Pad {
  #states = [BLANK]; // all that it has shown, for Undo
  #pointer = null; // the one that is down

  // `onTap` gets a point of the window. If it returns true, the tap leaves no dot.
  constructor(canvas, onChange, onTap = () => false) {
    Object.assign(this, { canvas, onChange, onTap });
    canvas.addEventListener("pointerdown", (event) => this.#start(event));
    canvas.addEventListener("pointermove", (event) => this.#extend(event));
    canvas.addEventListener("pointerup", (event) => this.#end(event));
    canvas.addEventListener("pointercancel", (event) => this.#end(event));
    this.redraw();
    new ResizeObserver(() => this.redraw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  get strokes() {
    return this.#states.at(-1).strokes;
  }

  // Whatever stands in for a drawing. The pad only remembers it.
  get picture() {
    return this.#states.at(-1).picture;
  }

  get isEmpty() {
    return this.#states.at(-1) === BLANK;
  }

  undo() {
    if (this.#states.length > 1) this.#states.pop();
    this.#interrupt();
  }

  clear() {
    if (!this.isEmpty) this.#states.push(BLANK);
    this.#interrupt();
  }

  usePicture(picture) {
    this.#states.push({ strokes: [], picture });
    this.#interrupt();
  }

  // Black on white and of one size, whatever the screen and its theme.
  toDataURL() {
    const copy = Object.assign(document.createElement("canvas"), { width: SIZE, height: SIZE });
    const context = copy.getContext("2d", { willReadFrequently: true });
    context.fillStyle = "white";
    context.fillRect(0, 0, SIZE, SIZE);
    this.#paint(context, "black");
    return copy.toDataURL("image/png");
  }

  // Whether a point of the window lies on a stroke.
  hasInkAt(x, y) {
    const context = Object.assign(document.createElement("canvas").getContext("2d"), NIB);
    return this.strokes.some((stroke) => context.isPointInStroke(pathOf(stroke), ...this.#pointAt(x, y)));
  }

  redraw() {
    this.canvas.style.touchAction = this.picture ? "manipulation" : "none"; // a swipe over a picture scrolls
    const side = Math.max(1, Math.round(this.canvas.clientWidth * devicePixelRatio));
    this.canvas.width = this.canvas.height = side;
    const context = this.canvas.getContext("2d");
    context.scale(side / SIZE, side / SIZE);
    this.#paint(context, getComputedStyle(this.canvas).color);
  }

  #start(event) {
    if (this.#pointer || event.button !== 0) return;
    this.#pointer = { id: event.pointerId, x: event.clientX, y: event.clientY, points: [], isTap: true };
    if (event.isTrusted) this.canvas.setPointerCapture(event.pointerId);
    this.#extend(event);
  }

  #extend(event) {
    const pointer = this.#pointer;
    if (event.pointerId !== pointer?.id) return;
    const events = event.getCoalescedEvents?.() ?? [];
    for (const { clientX, clientY } of events.length ? events : [event]) pointer.points.push(this.#pointAt(clientX, clientY));
    const slip = Math.hypot(event.clientX - pointer.x, event.clientY - pointer.y);
    if (pointer.isTap && slip > (this.picture ? SLIP_ON_PICTURE : SLIP)) {
      pointer.isTap = false;
      // Only a mouse draws over a picture, which replaces it. A finger or a pen meant to scroll.
      if (this.picture && event.pointerType !== "mouse") this.#pointer = null;
      else this.#addStroke(pointer.points);
    } else if (!pointer.isTap) this.#changed();
  }

  #end(event) {
    if (event.pointerId !== this.#pointer?.id) return;
    const { x, y, points, isTap } = this.#pointer;
    this.#pointer = null;
    if (isTap && event.type === "pointerup" && !this.onTap(x, y) && !this.picture) this.#addStroke(points);
  }

  #pointAt(x, y) {
    const box = this.canvas.getBoundingClientRect();
    return [(SIZE * (x - box.left)) / box.width, (SIZE * (y - box.top)) / box.height];
  }

  #addStroke(points) {
    this.#states.push({ strokes: [...this.strokes, points], picture: null });
    this.#changed();
  }

  #interrupt() {
    this.#pointer = null;
    this.#changed();
  }

  #changed() {
    this.redraw();
    this.onChange();
  }

  #paint(context, colour) {
    Object.assign(context, NIB, { strokeStyle: colour });
    for (const stroke of this.strokes) context.stroke(pathOf(stroke));
  }
}

function pathOf(stroke) {
  const path = new Path2D();
  path.moveTo(stroke[0][0] - 0.01, stroke[0][1]); // so that a tap leaves a dot
  for (const point of stroke) path.lineTo(...point);
  return path;
}
