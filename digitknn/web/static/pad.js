// A square canvas to draw on with mouse, touch or pen. The page and the notebook both use it.

const SIZE = 280; // of the exported picture; strokes are kept in these units
const PEN = 13;
// How far a tap may slip, in CSS pixels. Beyond that it is a stroke, which replaces a picture.
const SLIP = 5;
const SLIP_ON_PICTURE = 30;
const BLANK = { strokes: [], picture: null };

export class Pad {
  #states = [BLANK]; // all that it has shown, for Undo
  #pointer = null; // the one that is down

  // `onTap` gets a point of the window. If it returns true, the tap leaves no dot.
  constructor(canvas, onChange, onTap = () => false) {
    Object.assign(this, { canvas, onChange, onTap });
    canvas.style.touchAction = "none";
    canvas.addEventListener("pointerdown", (event) => this.#start(event));
    canvas.addEventListener("pointermove", (event) => this.#extend(event));
    canvas.addEventListener("pointerup", (event) => this.#end(event));
    canvas.addEventListener("pointercancel", (event) => this.#end(event));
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

  redraw() {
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
    const box = this.canvas.getBoundingClientRect();
    const events = event.getCoalescedEvents?.() ?? [];
    for (const { clientX, clientY } of events.length ? events : [event]) {
      pointer.points.push([(SIZE * (clientX - box.left)) / box.width, (SIZE * (clientY - box.top)) / box.height]);
    }
    const slip = Math.hypot(event.clientX - pointer.x, event.clientY - pointer.y);
    if (pointer.isTap && slip > (this.picture ? SLIP_ON_PICTURE : SLIP)) {
      pointer.isTap = false;
      this.#addStroke(pointer.points);
    } else if (!pointer.isTap) this.#changed();
  }

  #end(event) {
    if (event.pointerId !== this.#pointer?.id) return;
    const { x, y, points, isTap } = this.#pointer;
    this.#pointer = null;
    if (isTap && event.type === "pointerup" && !this.onTap(x, y) && !this.picture) this.#addStroke(points);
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
    Object.assign(context, { strokeStyle: colour, lineWidth: PEN, lineCap: "round", lineJoin: "round" });
    for (const stroke of this.strokes) {
      context.beginPath();
      context.moveTo(stroke[0][0] - 0.01, stroke[0][1]); // so that a tap leaves a dot
      for (const point of stroke) context.lineTo(...point);
      context.stroke();
    }
  }
}
