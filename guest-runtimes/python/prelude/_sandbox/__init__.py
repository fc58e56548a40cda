"""Everything that turns RustPython into the sandbox's Python. Start at `runner`."""
