"""Runs a kernel in lockstep on the CPU, and counts what a GPU's memory system would be asked."""

from .diagnostics import Finding, KernelError
from .launch import trace
from .report import Report

__all__ = ["Finding", "KernelError", "Report", "trace"]
