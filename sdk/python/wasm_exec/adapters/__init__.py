"""Each module's `code_mode` takes a framework's tools, and gives back the four that let its model script them.

A tool that the framework would ask approval for is given back beside them, so the framework still asks.
"""
