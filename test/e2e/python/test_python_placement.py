"""Pins and the dump of offloads, as keywords."""

import pytest

import rabbet
from devtool.shell import BUILD
from support import make_model, rand, scratch


@pytest.mark.parametrize(
    "place", [{"*": "llvm", "Relu": "mock"}, ["*=llvm", "Relu=mock"]], ids=["mapping", "list"]
)
def test_pins_and_their_dump(place, monkeypatch):
    monkeypatch.setenv("RABBET_MODULE_PATH", str(BUILD / "lib"))
    proto = make_model("m = MatMul(x, x)  y = Relu(m)", {"x": rand(3, 3)})
    path = scratch("offloads.txt")
    plugin = BUILD / "lib/libmock-plugin.so"
    model = rabbet.compile(proto, "mock", load_plugin=plugin, place=place, dump_offloads=path)
    assert path.read_text() == model.dumps["offloads"]
    assert path.read_text().splitlines()[-2:] == [
        "llvm <- MatMul_m (MatMul): pinned by '*=llvm'",
        "mock <- Relu_y (Relu): pinned by 'Relu=mock'",
    ]
