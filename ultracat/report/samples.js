// The sample browser. A run's block is unpacked when it is first looked at, and only one page of rows is drawn.

const PAGE = 50;
const byId = (id) => document.getElementById(id);
const browser = { sheets: null, blocks: new Map(), turn: 0, page: 0, matches: [], pieces: [], other: null };

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function unpacked(number, shape = (content) => content) {
  if (!browser.blocks.has(number)) {
    const letters = atob(byId(`block-${number}`).textContent);
    const bytes = new Uint8Array(letters.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    browser.blocks.set(number, new Response(stream).json().then(shape));
  }
  return browser.blocks.get(number);
}

function samplesOf(sheet) {
  return unpacked(sheet.block, (rows) => new Map(rows.map(
    ([id, subject, prompt, output, answer, key, score, unparsed, truncated, more]) =>
      [id, { id, subject, prompt, output, answer, key, score, unparsed, truncated, more }],
  )));
}

const piecesOf = (sample) => browser.prompts[sample.prompt].map((piece) => browser.pieces[piece]);
const promptOf = (sample) => piecesOf(sample).join("\n\n");

function flipped(sample) {
  const other = browser.other?.get(sample.id);
  return other !== undefined && other.score !== null && sample.score !== null && other.score !== sample.score;
}

function searcher(query) {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "i");
  // Shots are shared by many prompts, so each piece is searched once.
  const found = browser.pieces.map((piece) => pattern.test(piece));
  return (sample) =>
    browser.prompts[sample.prompt].some((piece) => found[piece]) ||
    [sample.id, sample.subject, sample.output, sample.answer ?? "", sample.key, ...Object.values(sample.more ?? {})]
      .some((text) => pattern.test(text));
}

async function filterSamples() {
  const turn = ++browser.turn;
  const sheet = browser.sheets[byId("run").value];
  const against = browser.sheets[byId("against").value];
  byId("count").textContent = "Loading…";
  const [texts, samples, other] = await Promise.all([unpacked(sheet.texts), samplesOf(sheet), against && samplesOf(against)]);
  if (turn !== browser.turn) return;
  Object.assign(browser, texts, { other, against, page: 0, total: samples.size });
  const filters = {
    wrong: (sample) => sample.score !== null && sample.score < 1,
    unparsed: (sample) => sample.unparsed,
    truncated: (sample) => sample.truncated,
    flipped,
  };
  const tests = Object.keys(filters).filter((name) => byId(name).checked).map((name) => filters[name]);
  const query = byId("search").value.trim();
  if (query) tests.push(searcher(query));
  browser.matches = [...samples.values()].filter((sample) => tests.every((test) => test(sample)));
  drawPage(0);
}

function verdict(sample) {
  const score = { null: "No score", 0: "✗ Wrong", 1: "✓ Right" }[sample.score] ?? String(+sample.score.toFixed(3));
  const marks = [sample.unparsed && "unparsed", sample.truncated && "truncated", flipped(sample) && "flipped"];
  return [score, ...marks.filter(Boolean)].join(", ");
}

function detail(sample) {
  const other = browser.other?.get(sample.id);
  const facts = [
    ["Item", [sample.id, sample.subject].filter(Boolean).join(", ")],
    ["Prompt", promptOf(sample) || "(not stored)"],
    ["Output", sample.output],
    ["Extracted answer", sample.answer ?? "(none)"],
    ["Key", sample.key],
    ["Result", verdict(sample)],
    ...Object.entries(sample.more ?? {}),
    ...(other ? [[browser.against.model, `${other.output}\n\nExtracted answer: ${other.answer ?? "(none)"}`]] : []),
  ];
  const list = element("dl");
  for (const [name, text] of facts) list.append(element("dt", name), element("dd", text));
  return list;
}

function sampleRow(sample) {
  const row = element("details");
  const summary = element("summary", "", sample.score === 0 ? "missed" : "");
  const question = browser.pieces[browser.questions[sample.prompt]] || sample.output;
  const cells = [sample.id, question, sample.answer ?? "", sample.key, verdict(sample)];
  summary.append(...cells.map((text) => element("span", text.slice(0, 200))));
  row.append(summary);
  row.addEventListener("toggle", () => {
    row.append(detail(sample));
    // The question is at the end of its prompt.
    const prompt = row.querySelectorAll("dd")[1];
    prompt.scrollTop = prompt.scrollHeight;
  }, { once: true });
  return row;
}

function drawPage(page) {
  const { matches, total } = Object.assign(browser, { page });
  const [start, end] = [page * PAGE, Math.min(matches.length, (page + 1) * PAGE)];
  const heads = element("div", "", "heads");
  heads.append(...["Item", "Question", "Answer", "Key", "Result"].map((name) => element("span", name)));
  byId("rows").replaceChildren(heads, ...matches.slice(start, end).map(sampleRow));
  const [found, all] = [matches.length, total].map((count) => count.toLocaleString("en"));
  byId("count").textContent = `${found} of ${all} items` + (matches.length > PAGE ? `, showing ${start + 1}–${end}` : "");
  byId("previous").disabled = page === 0;
  byId("next").disabled = end === matches.length;
}

function chooseRun() {
  const sheet = browser.sheets[byId("run").value];
  const others = browser.sheets.flatMap((one, at) => (one !== sheet && one.board === sheet.board ? [new Option(one.model, at)] : []));
  byId("against").replaceChildren(...others);
  byId("against").parentElement.hidden = byId("flipped").disabled = !others.length;
  byId("flipped").checked &&= others.length > 0;
  filterSamples();
}

function matchesAsTable() {
  const headings = ["Item", "Subject", "Prompt", "Output", "Extracted answer", "Key", "Score"];
  const rows = browser.matches.map((one) => [one.id, one.subject, promptOf(one), one.output, one.answer ?? "", one.key, String(one.score ?? "")]);
  return [[headings, ...rows], headings.map((name) => name === "Score")];
}

function openSamples() {
  if (document.readyState === "loading") return addEventListener("DOMContentLoaded", openSamples);
  if (browser.sheets) return;
  browser.sheets = JSON.parse(byId("sheets").textContent);
  const groups = new Map();
  const several = browser.sheets.some((sheet) => sheet.board !== browser.sheets[0].board);
  browser.sheets.forEach((sheet, at) => {
    if (!groups.has(sheet.board)) groups.set(sheet.board, Object.assign(element("optgroup"), { label: sheet.board }));
    groups.get(sheet.board).append(new Option(several ? `${sheet.model} on ${sheet.board}` : sheet.model, at));
  });
  byId("run").append(...groups.values());
  byId("run").addEventListener("change", chooseRun);
  for (const id of ["against", "search", "wrong", "unparsed", "truncated", "flipped"]) byId(id).addEventListener("input", filterSamples);
  byId("previous").addEventListener("click", () => drawPage(browser.page - 1));
  byId("next").addEventListener("click", () => drawPage(browser.page + 1));
  chooseRun();
}
