"""Writes the page of supported ops."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import onnx
import onnxruntime

import rabbet
from conformance.cases import Case, Kind
from conformance.expected import Failure
from conformance.run import Outcome, Status
from devtool.shell import ROOT

PAGE = ROOT / "docs" / "onnx-ops.md"
PEER = "ONNX Runtime"

Outcomes = Mapping[str, Outcome]


def is_supported(op: str) -> bool:
    """Asks the importer, since the suite has no case for some ops."""
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op, [], ["y"])], op, [], [onnx.ValueInfoProto(name="y")]
    )
    try:
        rabbet.import_onnx(onnx.helper.make_model(graph))
    except rabbet.CompileError as error:
        return "unsupported ops" not in str(error)
    return True


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|-" * len(heads) + "|", *lines[1:]])


def _count(cases: Iterable[Case], outcomes: Outcomes) -> tuple[int, int, int]:
    """Returns how many there are, pass, and pass without constant inputs."""
    counts = Counter(outcomes[case.name].status for case in cases)
    plain = counts[Status.PASSED]
    return counts.total(), plain + counts[Status.PASSED_WITH_CONSTANTS], plain


def summarize(cases: Sequence[Case], outcomes: Outcomes, peer: Outcomes | None) -> str:
    rows = [(k.value, *_count((c for c in cases if c.kind is k), outcomes)) for k in Kind]
    text = _table(["Kind", "Cases", "Passed", "Without constant inputs"], rows)
    if peer is not None:
        total, passed, _ = _count((case for case in cases if case.kind is Kind.ORDINARY), peer)
        version = onnxruntime.__version__
        text += f"\n\n{PEER} {version} passes {passed} of the {total} cases on ordinary tensors."
    return text


def render(
    cases: Sequence[Case], outcomes: Outcomes, peer: Outcomes, failures: list[Failure]
) -> str:
    ops = sorted({s.name for s in onnx.defs.get_all_schemas() if not s.domain}, key=str.lower)
    supported = [op for op in ops if is_supported(op)]
    refused: list[Sequence[object]] = []
    different: list[Sequence[object]] = []
    for failure in failures:
        covered = [case for case in cases if failure.explains(case.name, outcomes[case.name])]
        ordinary = sum(case.kind is Kind.ORDINARY for case in covered)
        if failure.within is None:
            refused.append((failure.reason, len(covered), ordinary))
        else:
            different.append((failure.reason, len(covered), f"{failure.within:g}"))
    by_op = [(op, *_count((c for c in cases if c.op == op), outcomes)) for op in supported]
    return f"""\
# Supported ops

`python -m conformance --write` generates this page from the node tests of
onnx {onnx.__version__}, on the `llvm` target. [ONNX models](onnx.md) has the limits of single ops.

{summarize(cases, outcomes, peer)}

## What is refused

These cases end in an error that says why.

{_table(["Reason", "Cases", "On ordinary tensors"], refused)}

Ops of the default domain that Rabbet lacks: {", ".join(op for op in ops if op not in supported)}.

## Where results differ

These cases run, and count as failed.

{_table(["Reason", "Cases", "Off by at most"], different)}

## Ops of the default domain

The cases are of all kinds, and include those that spell an op out as its function body.

{_table(["Op", "Cases", "Passed", "Without constant inputs"], by_op)}
"""


def is_current(text: str) -> bool:
    """The peer's count is left aside: its rounding differs between processors."""

    def own_lines(page: str) -> list[str]:
        return [line for line in page.splitlines() if not line.startswith(PEER)]

    return PAGE.exists() and own_lines(PAGE.read_text()) == own_lines(text)
