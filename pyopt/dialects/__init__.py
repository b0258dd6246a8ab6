"""One module or package for each dialect: its ops, their syntax and their verifiers."""
