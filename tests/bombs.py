"""Inputs past each stated limit, and the command line under a cap on memory."""

import gzip
import io
import json
import os
import resource
import subprocess
import zipfile
from pathlib import Path

from support import COMMAND, write_benchmark

MIB = 2**20
CAP = 1536 * MIB
HEADER = "question,answer\n"


def capped(*arguments):
    """The exit status, the end of the messages, the CPU seconds and the peak memory in MiB."""
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: [resource.setrlimit(*one) for one in _LIMITS],
    ) as process:
        said = process.stderr.read()
        _, status, used = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), said[-400:], used.ru_utime + used.ru_stime, used.ru_maxrss // 1024


_LIMITS = ((resource.RLIMIT_AS, (CAP, CAP)), (resource.RLIMIT_CPU, (60, 60)))


def refusal(name, server):
    return capped("run", name, "--model", "openai:fake", "--base-url", server.url)


def text(name, start, unit="", times=0, end=""):
    def make():
        pack = gzip.compress if name.endswith(".gz") else bytes
        block = max(1, MIB // max(len(unit), 1))
        with Path(name).open("wb") as file:
            file.write(pack(start.encode()))
            file.writelines([pack((unit * block).encode())] * (times // block))
            file.write(pack((unit * (times % block) + end).encode()))
        return name

    return make


def parquet(column, **options):
    def make():
        import pyarrow
        import pyarrow.parquet

        cells = column(pyarrow)
        table = pyarrow.table({"question": cells, "answer": pyarrow.repeat("1", len(cells))})
        pyarrow.parquet.write_table(table, "a.parquet", compression="zstd", store_schema=False, **options)
        return "a.parquet"

    return make


def workbook(rows, shared=""):
    def make():
        import openpyxl

        empty = io.BytesIO()
        openpyxl.Workbook().save(empty)
        sheet = f'<worksheet><dimension ref="A1:B2"/><sheetData>{rows()}</sheetData></worksheet>'
        own = {
            "xl/worksheets/sheet1.xml": sheet,
            "xl/sharedStrings.xml": f"<sst><si><t>{shared}</t></si></sst>",
        }
        with zipfile.ZipFile(empty) as source, zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in ({name: source.read(name) for name in source.namelist()} | own).items():
                archive.writestr(name, content)
        return "a.xlsx"

    return make


def template(source, **changes):
    def make():
        Path("a.jinja").write_text(source)
        return str(write_benchmark([{"question": "q", "answer": "1"}], protocol={"template": "a.jinja"}, **changes))

    return make


def _repeated(pyarrow, length, rows):
    return pyarrow.DictionaryArray.from_arrays([0] * rows, ["a" * length])


_ROW = '{"question": "q", "answer": "1", "x": '
_CELL = "<c><v>1</v></c>"
_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 25))
_DOUBLING = "{{% set n = namespace(s='ab') %}}{{% for _ in range(99) %}}{{% set n.s = {} %}}{{% endfor %}}{{{{ n.s }}}}"

# By name: what makes the file, and a part of its refusal.
FILES = {
    "gzip of one line": (text("a.csv.gz", HEADER, "a", 1000 * MIB), "200 times"),
    "gzip of short lines": (text("a.csv.gz", HEADER, "a,1\n", 1000 * MIB), "lines"),
    "gzip of blank lines": (text("a.jsonl.gz", "", "\n", 1000 * MIB), "lines"),
    "blank lines": (text("a.jsonl", "", "\n", 2 * MIB), "blank lines"),
    "long line": (text("a.jsonl", "😀", "a", 65 * MIB), "a line of over"),
    "wide row": (text("a.csv", HEADER + "q,1\n", ",", 60 * MIB), "2,000,000 cells"),
    "wide row over many lines": (text("a.csv", HEADER + 'q,1\n"', '",' + "a," * 999 + '"\n', 3000), "2,000,000 cells"),
    "open quote": (text("a.csv", HEADER + 'q,1\n"', "a" * 999 + "\n", 70_000), "quote left open"),
    "totals": (text("a.csv", HEADER + "q,1\n", "Total,1\n", MIB), "totals and notes"),
    "deep JSON": (text("a.jsonl", _ROW + "[" * 900 + "]" * 900 + "}"), "100 levels"),
    "endless JSON depth": (text("a.json", "", "[", MIB), "100 levels"),
    "JSON line of lists": (text("a.jsonl", _ROW + "[", "[],", 20 * MIB, "[]]}"), "lists and objects"),
    "JSON member of lists": (text("a.json", "[" + _ROW + "[\n", "[]," * 99 + "\n", 200_000), "lists and objects"),
    "options": (text("a.csv", "question,options,answer\nq,", "a|", 30 * MIB, ",A\n"), "options are over"),
    "Parquet rows": (parquet(lambda arrow: arrow.repeat("q", 6_000_000)), "200 times"),
    "Parquet cell": (parquet(lambda arrow: _repeated(arrow, 70 * MIB, 1)), "200 times"),
    "Parquet dictionary": (parquet(lambda arrow: _repeated(arrow, 20 * MIB, 1000)), "200 times"),
    "xlsx of repeats": (workbook(lambda: f"<row>{_CELL * 9}</row>" * 500_000), "200 times"),
    "xlsx far cell": (workbook(lambda: f'<row>{_CELL}</row><row><c r="XFD999999"><v>1</v></c></row>'), "20,000,000"),
    "xlsx without places": (workbook(lambda: f'<row>{_CELL * 9999}</row><row r="999999">{_CELL}</row>'), "20,000,000"),
    "xlsx shared text": (workbook(lambda: '<row><c t="s"><v>0</v></c></row>' * 9999, "a" * MIB), "of text"),
    "YAML aliases": (text("a.yaml", _ALIASES), "expands to over"),
    "YAML aliases of a text": (text("a.yaml", f"a: &a {'x' * 99_999}\nb: [", "*a,", 50_000, "]"), "expands to over"),
    "YAML values": (text("a.yaml", "a: [", "1,", 500_000, "]"), "expands to over"),
    "deep YAML": (text("a.yaml", "", "[", 500_000), "nested"),
    "long YAML": (text("a.yaml", "", "# a\n", MIB), "1 MiB"),
    "field": (template("q", fields={"text": "question * 10**10", "answers": "answer"}), "characters"),
    "deep field": (template("q", fields={"text": "(" * 999 + "1" + ")" * 999, "answers": "answer"}), "nested"),
}
TEMPLATES = {
    "loops": ("{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}", "steps"),
    "long loop": ("{% for a in range(99999) %}" + "{% if a < 0 %}{% endif %}" * 500 + "{% endfor %}", "steps"),
    "text in a loop": ("{% for a in range(99999) %}" + "a" * 99_999 + "{% endfor %}", "characters"),
    "recursion": (
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
        "steps",
    ),
    "endless recursion": ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion"),
    "product": ("{{ 'a' * 10**10 }}", "characters"),
    "list product": ("{{ 10**9 * [0] }}", "characters"),
    "power": ("{{ 9 ** (9 ** 9) }}", "bits"),
    "doubling": (_DOUBLING.format("n.s ~ n.s"), "characters"),
    "doubling list": (_DOUBLING.format("[n.s, n.s]"), "steps"),
    "padding": ("{{ 'a' | center(9999999999) }}", "characters"),
    "padding method": ("{{ 'a'.ljust(9999999999) }}", "characters"),
    "format": ("{{ '{:>9999999999}'.format(1) }}", "characters"),
    "percent": ("{{ '%*d' % (9999999999, 1) }}", "characters"),
    "replace": ("{{ ('a' * 99999).replace('a', 'b' * 99999) }}", "characters"),
    "join": ("{{ range(99999) | join('b' * 99999) }}", "characters"),
    "deep": ("{{ " + "(" * 9999 + " }}", "nested"),
    "deep loops": ("{% for a in 'a' %}" * 30 + "{% endfor %}" * 30, "nested"),
    "long": ("a" * 2 * MIB, "1 MiB"),
}
BOMBS = FILES | {f"template: {name}": (template(source), cause) for name, (source, cause) in TEMPLATES.items()}


def questions(name, rows):
    """A sound file with ids and options, in the format that its name says."""
    made = (
        {
            "id": f"q{n}",
            "question": f"What is {n} + {n * 7919 % 1000}?",
            "A": str(n),
            "B": "none",
            "answer": "AB"[n % 2],
        }
        for n in range(rows)
    )
    with Path(name).open("w") as file:
        if name.endswith(".csv"):
            file.write("id,question,A,B,answer\n")
            file.writelines(",".join(row.values()) + "\n" for row in made)
        else:
            ends = ("[", ",", "]") if name.endswith(".json") else ("", "", "")
            file.writelines(f"{ends[bool(at)]}{json.dumps(row)}\n" for at, row in enumerate(made))
            file.write(ends[2])
    return name
