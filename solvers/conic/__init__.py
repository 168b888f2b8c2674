"""The second engine: complex data, blocks, several right-hand sides and operators.

Other rooms import `engine` where they first need it, so that real problems do not wait for it.
"""
