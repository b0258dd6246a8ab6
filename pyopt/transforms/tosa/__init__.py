"""The folds, interface models and transforms of the tosa dialect."""
