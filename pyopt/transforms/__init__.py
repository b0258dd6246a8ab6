"""Plain functions that change IR through a `Rewriter`. Each checks first and edits after."""
