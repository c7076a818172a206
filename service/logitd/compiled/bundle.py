"""Kernels that were compiled beforehand, as in the image, for any CPU that has some common instructions.

A bundle is a folder that is named by the instructions that it needs.
"""

import functools
import sys
from pathlib import Path

from llvmlite.binding import get_host_cpu_features

ROOT = Path(sys.prefix, "share", "logitd")
SUFFIX = ".kernel"
# Those of x86-64-v3, which nearly every x86 server since 2015 has. For ARM, a bundle needs nothing.
_COMMON = {"avx", "avx2", "bmi", "bmi2", "fma", "lzcnt", "movbe", "popcnt", "sse4.2"}


def common_features() -> list[str]:
    """What a bundle that is made on this machine may use."""
    return sorted(_COMMON & _features_here())


def folder_for(features: list[str]) -> Path:
    return ROOT / "+".join(["kernels", *features])


@functools.cache
def folders() -> list[Path]:
    """The bundles that this CPU can run."""
    return [each for each in ROOT.glob("kernels*") if set(each.name.split("+")[1:]) <= _features_here()]


def _features_here() -> set[str]:
    return {name for name, is_there in get_host_cpu_features().items() if is_there}
