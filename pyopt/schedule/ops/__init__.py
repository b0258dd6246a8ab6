"""The adapters of the transform ops. Each module has the name of the module that declares its ops."""
