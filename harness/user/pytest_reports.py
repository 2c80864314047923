"""Reading pytest's nodes and reports."""

import re
from typing import Any

from ..protocol import with_package_hint

EXPECTED_FAILURE = "it is expected to fail"


def file_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def why_skipped(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return ": ".join(filter(None, (EXPECTED_FAILURE, re.sub(r"^reason: ", "", report.wasxfail))))
    return re.sub(r"^Skipped:? ?", "", report.longrepr[2]) or "pytest skipped it"


def why_failed(report: Any) -> str:
    text = str(report.longrepr)
    marked = re.findall(r"^E +(.*)", text, re.M)
    errors = [line for line in marked if re.match(r"[\w.]*(Error|Exception|Failed)\b", line)]
    return with_package_hint(str((errors[-1:] or marked or text.strip().splitlines()[-1:] or ["it failed"])[0])[:500])
