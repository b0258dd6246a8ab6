"""Fusion of elementwise structured ops into their consumers, and the rewrites that enable it."""
