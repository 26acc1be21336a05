// The parts of a frame that an answer rests on, drawn over a picture that fills the same box.
const WIDTH = 1000;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export const emptyMarks = () => shape("svg", { class: "marks", "aria-hidden": "true" });

/** `aspect` is the picture's width over its height. */
export function drawRegions(marks, regions = [], aspect = 1) {
  const height = WIDTH / (aspect || 1);
  const named = new Map(regions.map((each) => [each.label, each]).reverse());
  marks.setAttribute("viewBox", `0 0 ${WIDTH} ${height}`);
  marks.replaceChildren(...regions.flatMap((region) => {
    const [left, top, across, down] = region.box_xywh;
    const box = { x: left * WIDTH, y: top * height, width: across * WIDTH, height: down * height };
    const isRight = left > 0.6;
    const place = { x: box.x + (isRight ? box.width : 0), y: box.y > 50 ? box.y - 12 : box.y + Math.min(box.height + 40, height - 10), "text-anchor": isRight ? "end" : "start" };
    // Light on dark, so that it shows on any tissue.
    return [shape("rect", { ...box, class: "shade" }), shape("rect", box), ...(named.get(region.label) === region ? [shape("text", place, region.label)] : [])];
  }));
}
