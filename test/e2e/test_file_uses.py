"""No call writes over a file that it reads, or writes two outputs to one file."""

import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import rabbet as package
from devtool.shell import BUILD
from support import make_model, rabbet, rand, tool

CALIBRATE = "--max-error 1e-2 --calibration"
COMPILER_READS = {
    "": ["model.onnx", "weights.bin"],
    "--constant-inputs constants.npz": ["constants.npz"],
    "--constant-inputs constant_set": ["constant_set/input_0.pb"],
    f"{CALIBRATE} samples": ["samples/a.npz", "samples/set/input_1.pb"],
    "--config settings": ["configs/settings.json", "constants.npz"],
    "--target target.json": ["target.json"],
    "--precision-plan precision.json": ["precision.json"],
    "--placement-plan placement.json": ["placement.json"],
    "--load-plugin plugin.so": ["plugin.so"],
}
COMPILER_WRITES = [
    "--crash-reproducer",
    "--placement measured --placement-plan",
    f"{CALIBRATE} inputs.npz --precision-plan",
]
RUN_WRITES = ["-o", "--html", "--trace"]
RUN_READS = {"-i inputs.npz": ["inputs.npz"], "-i samples/set": ["samples/set/input_1.pb"]}

# Each command, with the files that flags have it read, and its flags that write.
COMMANDS = {
    "rabbet compile model.onnx": (COMPILER_READS, ["-o", "--dump-offloads", *COMPILER_WRITES]),
    "rabbet compile model.mlir": ({"": ["model.mlir"]}, ["-o", "--crash-reproducer"]),
    "rabbet verify model.onnx -i inputs.npz": (
        COMPILER_READS | RUN_READS | {"-i samples": ["samples/a.npz"]},
        COMPILER_WRITES,
    ),
    "rabbet import model.onnx": (
        {flags: COMPILER_READS[flags] for flags in ("", "--constant-inputs constants.npz")},
        ["-o"],
    ),
    "rabbet run model.onnx": (
        COMPILER_READS | RUN_READS,
        [*RUN_WRITES, "--dump-offloads", *COMPILER_WRITES],
    ),
    "rabbet run model.rbt": ({"": ["model.rbt"]} | RUN_READS, RUN_WRITES),
    "rabbet-run model.rbt": ({"": ["model.rbt"]} | RUN_READS, RUN_WRITES),
    "rabbet inspect model.rbt": ({"": ["model.rbt"]}, ["--html"]),
    "rabbet-opt model.mlir --cse": (
        {
            "": ["model.mlir"],
            "--config level.json": ["level.json"],
            "--load-plugin plugin.so": ["plugin.so"],
        },
        ["-o", "--crash-reproducer", "--mlir-generate-reproducer", "--log-actions-to"],
    ),
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs = {"x": rand(2, 32), "z": rand(2, 32)}
    model = make_model("p = MatMul(x, w) y = Add(p, z)", inputs, {"w": rand(32, 32)})
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights.bin")
    for folder in ("configs", "constant_set", "samples/set"):
        Path(folder).mkdir(parents=True)
    for path in ("inputs.npz", "samples/a.npz"):
        np.savez(path, **inputs)
    np.savez("constants.npz", z=inputs["z"])
    for path, name in [
        ("constant_set/input_0.pb", "z"),
        ("samples/set/input_0.pb", "x"),
        ("samples/set/input_1.pb", "z"),
    ]:
        onnx.save_tensor(onnx.numpy_helper.from_array(inputs[name], name), path)
    Path("configs/settings.json").write_text('{"constant-inputs": "constants.npz"}')
    Path("level.json").write_text('{"opt-level": 2}')
    Path("target.json").write_text('{"kind": "llvm"}')
    Path("precision.json").write_text('{"version": 0, "wide_nodes": []}')
    Path("placement.json").write_text('{"version": 1, "layers": []}')
    shutil.copy(BUILD / "lib" / "libmock-plugin.so", "plugin.so")
    package.import_onnx("model.onnx").save("model.mlir")
    package.compile("model.onnx").save("model.rbt")


def call(line, **options):
    return tool(*shlex.split(line), **options)


def snapshot():
    files = [path for path in Path().rglob("*") if path.is_file()]
    return {
        path: (path.stat().st_ino, path.stat().st_mtime_ns, path.read_bytes()) for path in files
    }


def names_of(path):
    """The path itself, another spelling, a symbolic link and a hard link."""
    stem = path.replace("/", "-")
    if not os.path.lexists(f"soft-{stem}"):
        Path(f"soft-{stem}").symlink_to(path)
        os.link(path, f"hard-{stem}")
    return [path, f"samples/../{path}", f"soft-{stem}", f"hard-{stem}"]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_replaces_a_file_that_is_read(command):
    reads, writes = COMMANDS[command]
    read = [(flags, names_of(path)) for flags, paths in reads.items() for path in paths]
    before = snapshot()
    for row, (flags, names) in enumerate(read):
        for column, flag in enumerate(writes):
            # Of a flag that is given twice, only the last counts.
            if {word for word in flags.split() if word[0] == "-"} & set(flag.split()):
                continue
            line = f"{command} {flags} {flag} {names[(row + column) % len(names)]}"
            assert "would overwrite the " in call(line, status=1).stderr, line
    assert snapshot() == before


@pytest.mark.parametrize("command", [name for name, (_, w) in COMMANDS.items() if len(w) > 1])
def test_two_outputs_are_never_one_file(command):
    Path("dangling").symlink_to("new")
    Path("here").symlink_to(".")
    Path("old").write_text("earlier")
    pairs = [
        ("new", "here/new"),
        ("dangling", "new"),
        *zip(["old"] * 2, names_of("old")[2:], strict=True),
    ]
    before = snapshot()
    first, *others = COMMANDS[command][1]
    for index, flag in enumerate(others * 2):
        one, other = pairs[index % len(pairs)]
        line = f"{command} {first} {one} {flag} {other}"
        assert "give it a file of its own" in call(line, status=1).stderr, line
    assert snapshot() == before


def test_files_that_no_flag_names_in_full():
    os.link("inputs.npz", "out.ll")
    call("rabbet-opt model.mlir --cse --mlir-print-ir-after-all --mlir-print-ir-tree-dir tree")
    (printed,) = Path("tree").rglob("*.mlir")
    before = snapshot()
    for line, victim in [
        ("rabbet compile model.onnx --constant-inputs model.rbt", "the constant inputs"),
        (
            f"rabbet compile model.onnx -o out --dump-code ll {CALIBRATE} inputs.npz",
            "the calibration data",
        ),
        ("rabbet compile model.onnx -o b --dump-code asm --dump-offloads b.asm", "the listing"),
        ("rabbet compile - -o model.mlir", "the model"),
        ("rabbet-opt -o model.mlir", "the model"),
        (f"rabbet-opt {printed} --cse --mlir-print-ir-tree-dir=tree", "the model"),
    ]:
        with Path("model.mlir").open() as stdin:
            assert f"would overwrite {victim}" in call(line, status=1, stdin=stdin).stderr, line
    assert snapshot() == before


def test_a_cached_model_is_checked_too(monkeypatch):
    monkeypatch.setenv("RABBET_CACHE_DIR", "cache")
    monkeypatch.setenv("RABBET_CACHE_MB", "10")
    call("rabbet run model.onnx")
    assert "external data" in call("rabbet run model.onnx -o weights.bin", status=1).stderr


def test_what_loses_nothing_is_allowed():
    call("rabbet run model.rbt -i inputs.npz -o /dev/null --html /dev/null --trace /dev/null")
    call("rabbet run model.rbt -i samples/set -o samples/set/outputs.npz")
    call("rabbet compile model.onnx -o a.rbt -o a.rbt --dump-code ll,ll")


def test_a_plan_that_is_made_replaces_the_earlier_one_whole():
    earlier = Path("precision.json").read_text()
    with Path("precision.json").open() as reader:
        call(f"rabbet compile model.onnx {CALIBRATE} samples --precision-plan precision.json")
        assert reader.read() == earlier
    call("rabbet compile model.onnx --precision-plan precision.json")


@pytest.mark.parametrize(
    ("keywords", "victim"),
    [
        ({}, "model.onnx"),
        ({}, "weights.bin"),
        ({"constant_inputs": "constants.npz"}, "constants.npz"),
        ({"calibration": "samples", "max_error": 1e-2}, "samples/a.npz"),
        ({"config": "level.json"}, "level.json"),
    ],
)
def test_python_makes_the_same_check(keywords, victim):
    names = names_of(victim)
    before = snapshot()
    for name in names:
        reproducer = package.CrashReproducer(name)
        for more in [
            {"dump_offloads": name},
            {"crash_reproducer": name},
            {"instruments": [reproducer]},
        ]:
            with pytest.raises(package.CompileError, match="would overwrite"):
                package.compile("model.onnx", **keywords, **more)
        with (
            package.PassContext(instruments=[reproducer]),
            pytest.raises(package.CompileError, match="would overwrite"),
        ):
            package.compile("model.onnx", **keywords)
    assert snapshot() == before


@pytest.mark.parametrize("name", ["notes", "soft-notes", "hard-notes", "dangling", "new"])
def test_a_good_compile_leaves_the_reproducers_file_as_it_was(name):
    class Interrupter(package.Instrument):
        def before_pass(self, run):
            raise KeyboardInterrupt

    Path("notes").write_text("mine")
    names_of("notes")
    Path("dangling").symlink_to("nowhere")
    before = snapshot()
    rabbet("compile", "model.onnx", "-o", "/dev/null", "--crash-reproducer", name)
    tool("rabbet-opt", "model.mlir", "--cse", "--crash-reproducer", name)
    with pytest.raises(KeyboardInterrupt):
        package.compile("model.onnx", instruments=[package.CrashReproducer(name), Interrupter()])
    assert snapshot() == before
    assert Path("soft-notes").is_symlink() and Path("dangling").is_symlink()


def test_a_failed_pass_replaces_an_earlier_reproducer():
    Path("r.mlir").write_text("earlier")
    call("rabbet-opt model.mlir --cse --tir-to-llvm --crash-reproducer r.mlir", status=1)
    assert "builtin.module(tir-to-llvm)" in Path("r.mlir").read_text()
    assert list(Path().glob("r.mlir*")) == [Path("r.mlir")]
