"""`python -m atag`, which is how torchrun starts the `atag` program."""

from atag.cli.programs import atag

atag()
