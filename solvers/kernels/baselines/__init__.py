"""The kernels of the greedy, learning and message-passing baselines."""
