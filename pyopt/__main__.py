"""`python -m pyopt`, which is the `pyopt` command."""

from pyopt.cli.process import pyopt

if __name__ == "__main__":
    pyopt()
