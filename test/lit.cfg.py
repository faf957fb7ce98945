"""Configures lit. Run it on the build's copy of this folder: `lit build/test/Dialect`."""

import os
import platform

import lit.formats

config.name = "Rabbet"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "e2e", "unit"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.rabbet_binary_dir, "test")
config.available_features.add(platform.machine())
config.substitutions.append(("%mock", "--load-plugin %libs/libmock-plugin.so"))
config.substitutions.append(("%libs", os.path.join(config.rabbet_binary_dir, "lib")))
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.rabbet_binary_dir, "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
