"""Runs `rsar` as `python -m rsar_builder`, which is the form that `torchrun -m` starts."""

from rsar_builder.commands import main

if __name__ == "__main__":
    main(prog_name="rsar")
