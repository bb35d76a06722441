"""`python -m course_lib` is the `gpu-course` command."""

from .cli import main

raise SystemExit(main())
