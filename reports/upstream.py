"""A reproducer that needs no bumpbench, and the text to go with it to the upstream tracker."""

import json
import shutil
from pathlib import Path

from bumpbench.matrix.model import Benchmark
from bumpbench.matrix.secret_files import remove_secrets
from bumpbench.study.explanations import Explanation
from bumpbench.study.model import Findings
from bumpbench.study.search.recipes import LONGEST_QUOTE
from bumpbench.study.store.folder import safe_name, write_whole

from .markdown import templates
from .view.explanations import cause_parts, function_table
from .view.figures import size
from .view.tables import Layout


def write_reproducer(
    findings: Findings, explanation: Explanation, source: Benchmark, address: object, run: Path, harness: Path
) -> None:
    """`harness` is the harness's folder. It is copied, so that the reproducer times the benchmark the same way."""
    folder, code = run / "explain" / safe_name(explanation.benchmark), ""
    unwanted = shutil.ignore_patterns("__pycache__", ".*", run.name)
    shutil.copytree(harness, folder / "harness", ignore=unwanted, dirs_exist_ok=True)
    target = Path(source.target)
    if source.kind == "file" and target.is_dir():
        shutil.copytree(target, folder / target.name, ignore=unwanted, dirs_exist_ok=True)
    elif source.kind == "file":
        code = shutil.copyfile(target, folder / target.name).read_text(encoding="utf-8", errors="replace")
    remove_secrets(folder)  # the reproducer is meant to be posted
    entry = {"kind": source.kind, "name": explanation.benchmark, "target": target.name, "params": source.params}
    if source.kind == "command":
        entry |= {"target": source.target, "folder": ".", "metrics": {}}
    write_whole(folder / "benchmark.json", json.dumps([entry | {"address": address}]) + "\n")
    for cell in findings.cells:
        shutil.copyfile(run / "locks" / f"{cell.id}.txt", folder / f"{cell.id}.txt")
    layout = Layout(findings)
    own = [each for each in findings.comparisons if each.benchmark == explanation.benchmark]
    found = next((each for each in own if each.metric == "time"), own[0])
    values = {
        "run": findings,
        "layout": layout,
        "explanation": explanation,
        "outcome": size(found.cost_ratio, found.metric) if found.verdict in ("slower", "faster") else found.verdict,
        "comparison": found,
        "section": layout.section(found.benchmark, found.metric),
        "causes": list(cause_parts(explanation)),
        "functions": function_table(explanation.functions),
        "code": code.strip() if len(code) < LONGEST_QUOTE else "",
    }
    for name in ("issue.md", "reproduce.sh"):
        write_whole(folder / name, templates().get_template(f"{name}.j2").render(values))
