"""The experiments of chapter 14. Importing a module registers its experiments."""

from . import batches, products, residual  # noqa: F401
