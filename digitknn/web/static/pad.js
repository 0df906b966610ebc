// A square canvas to draw on with mouse, touch or pen. The page and the notebook both use it.

const SIZE = 280; // of the exported picture; strokes are kept in these units
const PEN = 13;

export class Pad {
  // `onTap` gets a point in shares of the side. If it returns true, the tap leaves no dot.
  constructor(canvas, onChange, onTap = () => false) {
    this.canvas = canvas;
    this.onChange = onChange;
    this.onTap = onTap;
    this.strokes = [];
    this.cleared = [];
    this.pointer = null;
    canvas.style.touchAction = "none";
    canvas.addEventListener("pointerdown", (event) => this.#start(event));
    canvas.addEventListener("pointermove", (event) => this.#extend(event));
    for (const type of ["pointerup", "pointercancel"]) {
      canvas.addEventListener(type, (event) => this.#end(event));
    }
    new ResizeObserver(() => this.redraw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  get isEmpty() {
    return this.strokes.length === 0;
  }

  // Takes back the last stroke, or a clear.
  undo() {
    if (this.isEmpty) [this.strokes, this.cleared] = [this.cleared, []];
    else this.strokes.pop();
    this.#changed(true);
  }

  clear() {
    if (!this.isEmpty) [this.strokes, this.cleared] = [[], this.strokes];
    this.#changed(true);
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
    if (this.pointer !== null || event.button !== 0) return;
    this.pointer = event.pointerId;
    if (event.isTrusted) this.canvas.setPointerCapture(event.pointerId);
    this.strokes.push([]);
    this.cleared = [];
    this.#extend(event);
  }

  #extend(event) {
    if (event.pointerId !== this.pointer) return;
    const box = this.canvas.getBoundingClientRect();
    const events = event.getCoalescedEvents?.() ?? [];
    for (const { clientX, clientY } of events.length ? events : [event]) {
      const point = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
      this.strokes.at(-1).push(point.map((share) => share * SIZE));
    }
    if (!this.#isTap()) this.#changed(false);
  }

  #end(event) {
    if (event.pointerId !== this.pointer) return;
    this.pointer = null;
    if (!this.#isTap()) return;
    const [x, y] = this.strokes.at(-1)[0];
    if (this.onTap(x / SIZE, y / SIZE)) this.strokes.pop();
    else this.#changed(true);
  }

  #isTap() {
    const [[x, y], ...rest] = this.strokes.at(-1);
    return rest.every((point) => Math.hypot(point[0] - x, point[1] - y) < 2);
  }

  #changed(endsStroke) {
    if (endsStroke) this.pointer = null;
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
