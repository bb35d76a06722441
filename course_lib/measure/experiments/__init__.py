"""The experiments, one module to a chapter. Importing a module registers its experiments."""

# isort: off
from . import start, locality, tiling, global_memory  # noqa: F401
