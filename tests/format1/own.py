from wl1lab import solvers


def greedy(A, y, k):
    return A.T @ y * (abs(A.T @ y) >= sorted(abs(A.T @ y))[-k]) / len(y)


def twice(A, y):
    return solvers.basis_pursuit(A, y, 1 / (1 + abs(solvers.basis_pursuit(A, y).x)))
