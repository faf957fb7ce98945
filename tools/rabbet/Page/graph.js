// Draws a box for each step, with a line for each ONNX node fused in it.

const LINE = 18;
const MOST_LINES = 8;

/** The end of a scoped name tells most. */
const shorten = (text, length) => (text.length > length ? `…${text.slice(1 - length)}` : text);

function makeBoxes() {
  const makePort = (port) => ({ port, height: LINE + 4, sources: [], readers: [] });
  const inputs = description.inputs.map(makePort);
  const outputs = description.outputs.map(makePort);
  const boxes = steps.map((step) => ({
    step,
    height: LINE * (1 + Math.min(step.nodes.length, MOST_LINES)) + 4,
    sources: [],
    readers: [],
  }));
  const connect = (from, to) => {
    to.sources.push(from);
    from.readers.push(to);
  };
  for (const step of steps) {
    const box = boxes[step.index];
    for (const input of step.inputs) connect(inputs[input], box);
    for (const source of step.reads) connect(boxes[source], box);
    for (const output of step.outputs) connect(box, outputs[output]);
  }
  return [...inputs, ...boxes, ...outputs];
}

function drawText(line, attributes, ...children) {
  return svg("text", { x: 8, y: LINE * line + 15, ...attributes }, ...children);
}

function drawPort({ name, dtype, shape }) {
  const type = ` ${dtype} [${shape.join(", ")}]`;
  const label = svg("tspan", { class: "strong" }, shorten(name, 18));
  return [svg("title", {}, name + type), drawText(0, {}, label, shorten(type, 28))];
}

function drawStep(step) {
  const parts = [drawText(0, { class: "strong" }, shorten(step.kernel, 30))];
  if (isProfiled) parts.push(drawText(0, { class: "cost", x: BOX_WIDTH - 8 }, formatMs(step.ms)));
  step.nodes.slice(0, MOST_LINES).forEach((node, place) => {
    const rest = place === MOST_LINES - 1 ? step.nodes.length - place : 1;
    const stripe = { x: 3, y: LINE * (place + 1) + 2, width: BOX_WIDTH - 6, height: LINE - 1, rx: 2 };
    const label = [svg("tspan", { class: "strong" }, node.op), ` ${shorten(node.name, 43 - node.op.length)}`];
    parts.push(paint(svg("rect", stripe), step, node));
    parts.push(drawText(place + 1, {}, rest > 1 ? `and ${rest} more nodes` : label));
  });
  return parts;
}

function drawGraph() {
  const boxes = makeBoxes();
  const size = layOut(boxes);
  const edges = svg("g");
  const frames = svg("g");
  for (const box of boxes) {
    const { step, port } = box;
    for (const source of box.sources) {
      const edge = svg("path", { d: routeEdge(source, box), class: box.row - source.row > 12 ? "far" : "" });
      for (const end of [step, source.step]) if (end) highlightWith(end, edge);
      edges.append(edge);
    }
    const element = svg(
      "g",
      { class: `box ${port ? "port" : step.kind}`, transform: `translate(${box.x} ${box.y})` },
      svg("rect", { class: "frame", width: BOX_WIDTH, height: box.height, rx: port ? 11 : 5 }),
      port ? drawPort(port) : drawStep(step),
    );
    if (step) step.box = standFor(step, element);
    frames.append(element);
  }
  fill(byId("graph"), size, [edges, frames]);
  byId("canvas").scrollLeft = (size.width - byId("canvas").clientWidth) / 2;
}
