"""The examples that the README and the docs show."""

import os
import subprocess
import sys

import numpy as np

from support import BUILD, ROOT, assert_close, compile_model, reference, with_models

DIGITS = ROOT / "examples" / "digits"


def run_example(script, *arguments, **options):
    path = f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, script, *arguments]
    return subprocess.check_output(command, text=True, env={**os.environ, "PATH": path}, **options)


def test_digits(tmp_path):
    assert (DIGITS / "digits.onnx").stat().st_size < 300_000
    inputs = dict(np.load(DIGITS / "samples.npz"))
    outputs = compile_model(DIGITS / "digits.onnx").run(inputs)
    assert_close(outputs, reference(DIGITS / "digits.onnx", inputs))

    np.savez(tmp_path / "outputs.npz", output_0=outputs[0])
    answers = run_example(DIGITS / "show.py", tmp_path / "outputs.npz").splitlines()[-2]
    assert answers.split() == list("0123456789")


@with_models("minilm")
def test_sentence_similarity_prints_what_the_docs_show(zoo_model, tmp_path):
    printed = run_example(ROOT / "examples" / "sentence_similarity.py", cwd=tmp_path)
    assert len(printed.splitlines()) == 4
    assert printed in (ROOT / "docs" / "transformers.md").read_text()
