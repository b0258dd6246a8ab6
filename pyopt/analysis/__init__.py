"""Analyses of the IR that several transforms share."""
