"use strict";

const element = (id) => document.getElementById(id);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const minus = (a, b) => a.map((value, n) => value - b[n]);
const cross = (a, b) => [1, 2, 0].map((i) => a[i] * b[(i + 1) % 3] - a[(i + 1) % 3] * b[i]);
const PICK_PX = 14, DRAG_PX = 4, INK = "#ff2d95";

let model, image;
let photo = 0, pairs = [], picked = null, lines = [], busy = false;
const orbit = { yaw: 0.35, pitch: 0.2, zoom: 1 };
const pan = { x: 0, y: 0, zoom: 1 };

function say(text, isError = false) {
  element("note").textContent = text;
  element("note").className = isError ? "error" : "";
}

async function ask(route, body, waiting) {
  busy = true;
  say(waiting);
  draw();
  let answer;
  try {
    answer = await (await fetch(route, { method: "POST", body: JSON.stringify({ photo, ...body }) })).json();
  } catch {
    answer = { error: "apercu has stopped; run the command again" };
  }
  busy = false;
  say(answer.error ?? answer.note, "error" in answer);
  return answer;
}

// The model is seen without perspective, with z up. The third axis points at the viewer.
function axes() {
  const right = [Math.cos(orbit.yaw), Math.sin(orbit.yaw), 0], level = Math.cos(orbit.pitch);
  const out = [right[1] * level, -right[0] * level, Math.sin(orbit.pitch)];
  return [right, cross(out, right), out];
}

function onModel(point) {
  const { clientWidth: width, clientHeight: height } = element("model");
  const [right, up, out] = axes(), scale = 0.9 * Math.min(width, height) * orbit.zoom;
  return [width / 2 + scale * dot(point, right), height / 2 - scale * dot(point, up), dot(point, out)];
}

function photoPlace() {
  const { clientWidth: width, clientHeight: height } = element("photo");
  const scale = Math.min(width / image.width, height / image.height) * pan.zoom;
  return [(width - scale * image.width) / 2 + pan.x, (height - scale * image.height) / 2 + pan.y, scale];
}

// Pixel (0, 0) is the centre of the photo's first pixel.
function onPhoto([column, row]) {
  const [left, top, scale] = photoPlace();
  return [left + (column + 0.5) * scale, top + (row + 0.5) * scale];
}

const facing = (normal) => dot(normal, axes()[2]) >= 0;
const normalOf = ([a, b, c]) => cross(minus(b, a), minus(c, a));
const shownEdges = () => model.edges.filter((_, n) => model.normals[n].some(facing));

function cleared(id) {
  const canvas = element(id), ratio = window.devicePixelRatio;
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = canvas.clientHeight * ratio;
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  return pen;
}

function trace(pen, places) {
  pen.beginPath();
  for (const [x, y] of places) pen.lineTo(x, y);
}

function mark(pen, [x, y], number) {
  pen.strokeStyle = pen.fillStyle = INK;
  pen.font = "bold 14px sans-serif";
  pen.beginPath();
  pen.arc(x, y, 5, 0, 2 * Math.PI);
  pen.stroke();
  pen.fillText(number, x + 8, y - 8);
}

function draw() {
  let pen = cleared("model");
  const out = axes()[2], depth = (corners) => corners.reduce((sum, corner) => sum + dot(corner, out), 0);
  for (const corners of [...model.triangles].sort((a, b) => depth(a) - depth(b))) {
    const normal = normalOf(corners), light = Math.abs(dot(normal, out)) / (Math.hypot(...normal) || 1);
    pen.fillStyle = pen.strokeStyle = `hsl(210 15% ${58 + 30 * light}%)`;
    trace(pen, corners.map(onModel));
    pen.fill();
    pen.stroke();
  }
  pen.strokeStyle = "#1f2328";
  for (const ends of shownEdges()) {
    trace(pen, ends.map(onModel));
    pen.stroke();
  }
  [...pairs.map((pair) => pair.point), ...(picked ? [picked] : [])].forEach((p, n) => mark(pen, onModel(p), n + 1));

  pen = cleared("photo");
  const [left, top, scale] = photoPlace();
  pen.drawImage(image, left, top, scale * image.width, scale * image.height);
  pen.strokeStyle = "#00f0ff";
  pen.lineWidth = 1.5;
  for (const ends of lines) {
    trace(pen, ends.map(onPhoto));
    pen.stroke();
  }
  pairs.forEach((pair, n) => mark(pen, onPhoto(pair.pixel), n + 1));

  for (const id of ["photos", "propose", "undo", "done"]) element(id).disabled = busy;
  element("save").disabled = busy || !lines.length || model.saved.includes(photo);
}

function pickPoint(x, y) {
  const corners = shownEdges().flat();
  const others = model.is_wire_frame ? [] : model.triangles.filter((t) => facing(normalOf(t))).flat();
  const gap = (point) => Math.hypot(onModel(point)[0] - x, onModel(point)[1] - y);
  const cost = (point) => gap(point) - PICK_PX * onModel(point)[2]; // a near point wins over one behind it
  const near = [corners, others].map((points) => points.filter((p) => gap(p) < PICK_PX)).find((p) => p.length);
  if (!near) return say("Click on a corner of the model.");
  picked = near.reduce((a, b) => (cost(b) < cost(a) ? b : a));
  say("Now click the same point in the photo.");
}

async function pickPixel(x, y) {
  if (!picked) return say("First click a corner of the model.");
  const [left, top, scale] = photoPlace();
  pairs.push({ point: picked, pixel: [(x - left) / scale - 0.5, (y - top) / scale - 0.5] });
  picked = null;
  await solve();
}

async function solve() {
  lines = [];
  if (pairs.length < 4) return say(`Click a corner of the model (${pairs.length} of at least 4 are placed).`);
  const given = { points: pairs.map((pair) => pair.point), pixels: pairs.map((pair) => pair.pixel) };
  lines = (await ask("solve", given, "Fitting...")).lines ?? [];
}

function handle(id, click, drag, zoom) {
  const canvas = element(id);
  let last = null, dragging = false;
  canvas.onpointerdown = (event) => {
    [last, dragging] = [[event.offsetX, event.offsetY], false];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!last) return;
    const [dx, dy] = [event.offsetX - last[0], event.offsetY - last[1]];
    dragging ||= Math.hypot(dx, dy) > DRAG_PX;
    if (!dragging) return;
    last = [event.offsetX, event.offsetY];
    drag(dx, dy);
    draw();
  };
  canvas.onpointerup = async (event) => {
    const clicked = last && !dragging && !busy;
    last = null;
    if (clicked) await click(event.offsetX, event.offsetY);
    draw();
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2);
    draw();
  };
}

async function showPhoto() {
  const next = new Image(), number = element("photos").selectedIndex;
  next.src = `photo/${number}`;
  await next.decode();
  [image, photo, pairs, picked] = [next, number, [], null];
  Object.assign(pan, { x: 0, y: 0, zoom: 1 });
  await solve();
}

const actions = {
  async propose() {
    [pairs, picked, lines] = [[], null, []];
    lines = (await ask("propose", {}, "Learning the model and searching...")).lines ?? [];
  },
  async undo() {
    if (!picked) pairs.pop();
    picked = null;
    await solve();
  },
  async save() {
    if ((await ask("save", {}, "Saving...")).error) return;
    model.saved.push(photo);
    element("photos").options[photo].text += " (saved)";
  },
  async done() {
    await ask("done", {}, "Finishing...");
    busy = true;
  },
};

async function start() {
  say("Loading the model...");
  model = await (await fetch("model")).json();
  element("name").textContent = model.name;
  model.photos.forEach((name, n) => element("photos").add(new Option(name + (model.saved.includes(n) ? " (saved)" : ""))));
  await showPhoto();
  for (const [id, action] of Object.entries(actions)) element(id).onclick = () => action().then(draw);
  element("photos").onchange = () => showPhoto().then(draw);
  const turn = (dx, dy) => Object.assign(orbit, { yaw: orbit.yaw - dx / 150, pitch: orbit.pitch + dy / 150 });
  handle("model", pickPoint, turn, (gain) => (orbit.zoom *= gain));
  const move = (dx, dy) => Object.assign(pan, { x: pan.x + dx, y: pan.y + dy });
  handle("photo", pickPixel, move, (gain, x, y) => {
    Object.assign(pan, { x: x + (pan.x - x) * gain, y: y + (pan.y - y) * gain, zoom: pan.zoom * gain });
  });
  window.onresize = draw;
  draw();
}

start();
