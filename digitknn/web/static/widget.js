// For anywidget. widget.py puts pad.js in front of this file, so `Pad` is in scope.

export default {
  render({ model, el }) {
    const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
    // Its own paper and ink: a notebook changes its theme without telling anyone.
    const canvas = make("canvas", {
      style: "display: block; width: 260px; height: 260px; border: 1px solid grey; background: white; color: black",
    });
    let timer;
    // A notebook's kernel can be far away, so it hears only of pauses.
    const pad = new Pad(canvas, () => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        model.set("drawing", pad.isEmpty ? "" : pad.toDataURL());
        model.save_changes();
      }, 250);
    });
    const button = (textContent, onclick) => make("button", { textContent, onclick, style: "margin: 6px 6px 0 0" });
    const prompt = make("div", { textContent: "Draw a digit here.", style: "color: var(--jp-ui-font-color1)" });
    el.style.flex = "none";
    el.append(prompt, canvas, button("Undo", () => pad.undo()), button("Clear", () => pad.clear()));
  },
};
