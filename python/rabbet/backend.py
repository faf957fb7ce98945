"""ONNX's standard backend interface. It needs the onnx package.

[y] = rabbet.backend.prepare(model).run([x])
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx.backend import base

from rabbet._arrays import Array
from rabbet._compile import compile
from rabbet._errors import CompileError, InputError
from rabbet._model import Model

Inputs: TypeAlias = Mapping[str, ArrayLike] | Sequence[ArrayLike] | Array
# An input's name, type, shape and bytes, as a key.
_Constant: TypeAlias = tuple[str, np.dtype[Any], tuple[int, ...], bytes]

_NEEDS_VALUES = re.compile(r"depends on the data in (.*); .*--constant-inputs", re.DOTALL)
_KEPT_COMPILES = 16


class BackendRep(base.BackendRep):
    """A model that is ready to run.

    Where an input decides an axis or a rank, it is compiled when it runs, once for each value.
    """

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        self.constant_inputs: list[str] = []
        """The inputs whose values the compiler has asked for so far."""
        self._source = model.SerializeToString()
        self._options = dict(options)
        self._given = dict(self._options.pop("constant_inputs", None) or {})
        fixed = {tensor.name for tensor in model.graph.initializer} | self._given.keys()
        self._inputs = [value.name for value in model.graph.input if value.name not in fixed]
        self._outputs = base.namedtupledict("Outputs", [value.name for value in model.graph.output])
        self._compile_with: Callable[[tuple[_Constant, ...]], Model | None]
        self._compile_with = lru_cache(_KEPT_COMPILES)(self._try_compile)
        self._compile_with(())

    def run(self, inputs: Inputs, **kwargs: Any) -> tuple[Array, ...]:
        """Takes the inputs by name or in order. The outputs can be indexed both ways."""
        if kwargs:
            raise TypeError(f"run takes no options, but was given {', '.join(kwargs)}")
        feed = self._name(inputs)
        model = None
        while model is None:
            names = list(self.constant_inputs)
            if missing := [name for name in names if name not in feed]:
                raise InputError(f"input '{missing[0]}' is missing")
            arrays = [(name, np.asarray(feed[name])) for name in names]
            model = self._compile_with(tuple((n, a.dtype, a.shape, a.tobytes()) for n, a in arrays))
        rest = {name: value for name, value in feed.items() if name not in names}
        return self._outputs(*model.run(None, rest))

    def _name(self, inputs: Inputs) -> Mapping[str, ArrayLike]:
        if isinstance(inputs, Mapping):
            return inputs
        listed = [inputs] if isinstance(inputs, np.ndarray) else inputs
        if len(listed) != len(self._inputs):
            raise InputError(f"the model takes {len(self._inputs)} inputs, not {len(listed)}")
        return dict(zip(self._inputs, listed, strict=True))

    def _try_compile(self, constants: tuple[_Constant, ...]) -> Model | None:
        """Returns None if the values of more inputs are needed, and notes which."""
        values = {
            n: np.frombuffer(data, dtype).reshape(shape) for n, dtype, shape, data in constants
        }
        try:
            return compile(self._source, constant_inputs=self._given | values, **self._options)
        except CompileError as error:
            asked = _NEEDS_VALUES.search(str(error))
            names = [n for n in self._inputs if asked and f"'{n}'" in asked[1] and n not in values]
            if not names:
                raise
        self.constant_inputs += [name for name in names if name not in self.constant_inputs]
        return None


class Backend(base.Backend):
    """Other keywords are those of `rabbet.compile`; `target` chooses the hardware."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise ValueError(f"the device must be 'CPU', not '{device}'; target= chooses others")
        # ONNX's test runner passes its tolerances on.
        return BackendRep(model, {k: v for k, v in kwargs.items() if k not in ("rtol", "atol")})

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Inputs,
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,
    ) -> tuple[Array, ...]:
        """Runs a node of the newest opset, or of `opset_version`."""
        if not isinstance(inputs, Mapping):
            listed = [inputs] if isinstance(inputs, np.ndarray) else inputs
            inputs = dict(zip(filter(None, node.input), listed, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        declared = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opsets = {node.domain: 1, "": kwargs.pop("opset_version", onnx.defs.onnx_opset_version())}
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], node.op_type, declared, outputs),
            opset_imports=[onnx.helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.prepare(model, device, **kwargs).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
