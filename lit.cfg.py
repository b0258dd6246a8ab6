"""Configuration for `lit test`. With `-Dprocesses=1`, every command runs as a real process."""

import os
import sysconfig

import lit.formats

import pyopt.lit

config, lit_config = globals()["config"], globals()["lit_config"]
config.name = "pyopt"
config.test_format = lit.formats.ShTest() if lit_config.params.get("processes") else pyopt.lit.InProcessTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.test_source_root, "build", "lit")
search_path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
config.environment = dict(os.environ, PATH=search_path)
