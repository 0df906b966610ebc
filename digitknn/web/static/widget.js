// For anywidget. widget.py puts pad.js in front of this file, so `Pad` is in scope.

export default {
  render({ model, el }) {
    const canvas = document.createElement("canvas");
    canvas.style.cssText = "display: block; width: 280px; height: 280px; border: 1px solid grey";
    let timer;
    // A notebook's kernel can be far away, so it hears only of pauses.
    const pad = new Pad(canvas, () => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        model.set("drawing", pad.isEmpty ? "" : pad.toDataURL());
        model.save_changes();
      }, 250);
    });
    const button = (textContent, onclick) => Object.assign(document.createElement("button"), { textContent, onclick });
    el.append(canvas, button("Undo", () => pad.undo()), button("Clear", () => pad.clear()));
  },
};
