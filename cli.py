#!/usr/bin/env python3
"""Runs `rsar` from a checkout."""

from rsar_builder.commands import main

if __name__ == "__main__":
    main()
