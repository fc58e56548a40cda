"""HTTP for the standard library and for popular packages, as calls to the servers that grant it.

Invariant: no URL is allowed or refused here. The host checks every call.
"""
