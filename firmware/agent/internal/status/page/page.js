// Draws /status once a second. Everything from the agent is set as text, never as markup.

const $ = (selector, within = document) => within.querySelector(selector);
const count = (n) => n.toLocaleString("en");
const figure = (x) => String(Number(x.toPrecision(4)));

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function fill(body, rows) {
  body.replaceChildren(...rows.map((cells) => {
    const row = document.createElement("tr");
    for (const cell of cells) row.insertCell().append(cell);
    return row;
  }));
}

function span(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([s]) => seconds >= 2 * s) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

// runs splits indexes into stretches over which key is the same.
function runs(points, key) {
  const found = [];
  points.forEach((point, i) => {
    if (i === 0 || key(point) !== key(points[i - 1])) found.push([]);
    found.at(-1).push(i);
  });
  return found;
}

// axis returns the vertical range and its ticks: round numbers, or the classes.
function axis(points, classes) {
  if (classes) return { low: -0.5, high: classes.length - 0.5, ticks: classes.map((name, i) => [i, name]) };
  const values = points.flatMap((p) => [p.value, p.lower, p.upper]).filter((v) => v !== null);
  if (values.length === 0) return { low: 0, high: 1, ticks: [] };
  const least = Math.min(...values), most = Math.max(...values);
  const margin = (most - least) / 20 || Math.abs(most) / 10 || 1;
  const low = least - margin, high = most + margin;
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((m) => (high - low) / (power * m) <= 6);
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high; i++) ticks.push([i * step, String(Number((i * step).toPrecision(10)))]);
  return { low, high, ticks };
}

function plot(svg, points, classes) {
  const { low, high, ticks } = axis(points, classes);
  const left = 12 + 7 * Math.max(3, ...ticks.map(([, label]) => label.length));
  const right = svg.clientWidth, bottom = svg.clientHeight - 22;
  const step = (right - left) / points.length;
  const x = (i) => left + (i + 0.5) * step;
  const y = (value) => bottom * (1 - (value - low) / (high - low));
  const level = (p) => (classes ? classes.indexOf(p.class) : p.value);
  const trace = (indexes, of) => indexes.map((i) => `${x(i).toFixed(1)},${y(of(points[i])).toFixed(1)}`).join(" ");

  const parts = ticks.flatMap(([value, label]) => [
    shape("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
    shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, label),
  ]);
  for (const run of runs(points, (p) => p.status)) {
    const status = points[run[0]].status;
    if (["shift", "fault", "warming"].includes(status)) {
      parts.push(shape("rect", { class: status, x: left + run[0] * step, width: run.length * step, y: 0, height: bottom }));
    }
  }
  for (const run of runs(points, (p) => p.value === null)) {
    if (points[run[0]].value === null || classes) continue;
    if (points[run[0]].lower !== null) {
      parts.push(shape("polygon", { class: "interval", points: `${trace(run, (p) => p.upper)} ${trace([...run].reverse(), (p) => p.lower)}` }));
    }
    parts.push(shape("polyline", { class: "prediction", points: trace([run[0], ...run], level) }));
  }
  points.forEach((p, i) => {
    if (p.value !== null && (classes || p.status === "novel" || points.length < 60)) {
      // A class's dot grows with its probability.
      parts.push(shape("circle", { class: p.status === "novel" ? "novel" : "", cx: x(i), cy: y(level(p)), r: classes ? 1 + 3 * p.value : 3 }));
    }
  });
  if (points.length > 0) {
    parts.push(shape("text", { x: left, y: bottom + 16 }, `row ${count(points[0].row)}`));
    parts.push(shape("text", { x: right, y: bottom + 16, "text-anchor": "end" }, `row ${count(points.at(-1).row)}`));
  }
  svg.replaceChildren(...parts);
}

function latest(pipeline, point) {
  if (!point || point.value === null) return "";
  if (point.class) return `${pipeline.target}: ${point.class} (${Math.round(100 * point.value)}%)`;
  const interval = point.lower === null ? "" : ` (90%: ${figure(point.lower)} to ${figure(point.upper)})`;
  return `${pipeline.target}: ${figure(point.value)}${interval}`;
}

function showPipeline(section, pipeline) {
  const select = $("select", section);
  for (const group of new Set(pipeline.points.map((p) => p.group))) {
    if (group && ![...select.options].some((o) => o.value === group)) select.add(new Option(group, group));
  }
  select.hidden = select.length === 0;
  const points = pipeline.points.filter((p) => select.hidden || p.group === select.value);
  const status = points.length === 0 ? "waiting" : points.at(-1).status || "unjudged";

  $("h2", section).textContent = pipeline.name;
  Object.assign($(".badge", section), { textContent: status, className: `badge ${status}` });
  $(".latest", section).textContent = latest(pipeline, points.at(-1));
  $(".version", section).textContent = `version ${pipeline.version}`;
  $(".problem", section).textContent = pipeline.problem ?? "";
  plot($("svg", section), points, pipeline.classes);
  $(".counts", section).replaceChildren(
    ...["unjudged", "warming", "ok", "novel", "shift", "fault"].filter((s) => s in pipeline.records)
      .map((s) => element("span", `${s} ${count(pipeline.records[s])}`, `key ${s}`)),
    element("span", `shift alarms ${count(pipeline.alarms)}`),
    element("span", `labels ${count(pipeline.labels_used)}`),
  );
  $(".events", section).hidden = pipeline.episodes.length === 0;
  fill($(".events tbody", section), pipeline.episodes.slice(0, 5).map((e) => [
    element("span", e.cause, `badge ${e.cause === "stale" ? "fault" : e.cause}`), new Date(e.start).toLocaleString(),
    count(e.row) + (e.group ? ` (${e.group})` : ""), (e.channels ?? []).join(", "), e.reason ?? "",
  ]));
}

function setHealth(text, tone) {
  Object.assign($("#health"), { textContent: text, className: `badge ${tone}` });
}

function show(report) {
  const state = (part) => element("span", part.problem ?? "working", part.problem ? "problem" : "");
  const troubled = report.state_problem || [...report.pipelines, ...report.sources, ...report.sinks].some((part) => part.problem);
  document.title = `${report.device} · Holdfast`;
  $("#device").textContent = report.device;
  $("#about").textContent = `Holdfast ${report.release} · up ${span(report.uptime_seconds)}`;
  $("#state-problem").textContent = report.state_problem ? `State is not being saved: ${report.state_problem}` : "";
  setHealth(troubled ? "needs attention" : "running", troubled ? "shift" : "ok");

  const sections = $("#pipelines");
  while (sections.children.length > report.pipelines.length) sections.lastElementChild.remove();
  report.pipelines.forEach((pipeline, i) => {
    if (!sections.children[i]) sections.append($("#pipeline").content.cloneNode(true));
    showPipeline(sections.children[i], pipeline);
  });
  fill($("#sources"), report.sources.map((s) => [s.name, s.url, count(s.messages), s.messages ? `${span(s.silent_seconds)} ago` : "never", state(s)]));
  fill($("#sinks"), report.sinks.map((s) => [s.name, count(s.sent), `${count(Math.ceil(s.waiting_bytes / 1024))} KiB`, count(s.dropped), state(s)]));
}

async function refresh() {
  try {
    show(await (await fetch("status", { signal: AbortSignal.timeout(10000) })).json());
  } catch (error) {
    setHealth("no answer from the agent", "shift");
    console.error(error);
  }
  setTimeout(refresh, 1000);
}

refresh();
