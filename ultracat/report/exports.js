"use strict";
// Tables as text. A table is a list of rows, headings first, and `numeric` marks its columns of numbers.

const FORMULA = /^'*(?!-\d+(?:\.\d+)?$)(?:[\t\r\n]|\s*[-=+@＝＋－＠])/;
const LATEX = {
  "\\": "\\textbackslash{}", "~": "\\textasciitilde{}", "^": "\\textasciicircum{}", "<": "\\textless{}",
  ">": "\\textgreater{}", "|": "\\textbar{}", "`": "\\textasciigrave{}", '"': "\\textquotedbl{}",
  // After a row's end these would be read as its options.
  "[": "{[}", "]": "{]}", "*": "{*}",
};

const oneLine = (text) => text.replace(/[\s\x00-\x1f\x7f-\x9f]+/g, " ");

function asCsv(rows) {
  const cell = (text) => `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
  // Excel needs the byte-order mark to take the file for UTF-8.
  return "\ufeff" + rows.map((row) => row.map(cell).join(",") + "\r\n").join("");
}

function asMarkdown(rows, numeric) {
  const cell = (text) => oneLine(text).replace(/[\\`*_[\]<>|&~$!#@]|:(?=\/\/)|(?<=www)\./gi, "\\$&");
  const [headings, ...body] = rows.map((row) => row.map(cell));
  const rule = numeric.map((right) => (right ? "--:" : ":--"));
  return [headings, rule, ...body].map((row) => `| ${row.join(" | ")} |\n`).join("");
}

function asLatex(rows, numeric) {
  const cell = (text) =>
    oneLine(text).replace(/[\\~^<>|`"[\]*{}$&#_%]/g, (sign) => LATEX[sign] ?? `\\${sign}`).replace(/-(?=-)/g, "-{}");
  const [headings, ...body] = rows.map((row) => `${row.map(cell).join(" & ")} \\\\\n`);
  const columns = numeric.map((right) => (right ? "r" : "l")).join("");
  return `\\begin{tabular}{${columns}}\n\\hline\n${headings}\\hline\n${body.join("")}\\hline\n\\end{tabular}\n`;
}

const WRITERS = { CSV: [asCsv, "csv"], Markdown: [asMarkdown, "md"], LaTeX: [asLatex, "tex"] };

function tableIn(figure) {
  const rows = [...figure.querySelector("table").rows].map((row) => [...row.cells]);
  // Without their thousands separators, counts are numbers to a spreadsheet.
  const text = (cell) => (cell.matches("td.number") ? cell.textContent.replaceAll(",", "") : cell.textContent);
  return [rows.map((row) => row.map(text)), rows[0].map((cell) => cell.matches(".number"))];
}

function save(figure, extension, text) {
  const link = document.createElement("a");
  link.download = `${figure.dataset.name.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 70)}.${extension}`;
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function exportFigure(figure, format, table = tableIn) {
  if (format === "SVG") return save(figure, "svg", new XMLSerializer().serializeToString(figure.querySelector("svg")));
  const [write, extension] = WRITERS[format];
  save(figure, extension, write(...table(figure)));
}
