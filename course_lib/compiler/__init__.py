"""What NVIDIA's compiler made of a kernel: registers, stack frame, spills and shared bytes."""

from .asking import report
from .reports import CompilerError, Report

__all__ = ["CompilerError", "Report", "report"]
