"""Fits the float32 polynomials of src/formula. Example, for (e^x - 1) / x:

./dev python scripts/fit_polynomial.py "expm1(x) / x" -0.3466 0.3466 5 --weight "x / exp(x)"
"""

import argparse
import math

import numpy as np
from numpy.typing import NDArray


def sample(expression: str, points: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([eval(expression, {**vars(math), "x": x}) for x in points], dtype=np.float64)


def minimax(basis: NDArray[np.float64], target: NDArray[np.float64]) -> NDArray[np.float64]:
    """Lawson's iteration: least squares, reweighted towards the points with the largest error."""
    weights = np.ones(len(target))
    for _ in range(300):
        root = np.sqrt(weights / weights.sum())
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        weights *= np.abs(basis @ solution - target) + 1e-300
        weights /= weights.max()
    return np.asarray(solution, dtype=np.float64)


def fit(
    function: str, low: float, high: float, degree: int, weight: str | None, denominator: int = 0
) -> tuple[list[np.float32], float]:
    """Coefficients, lowest power first, and the largest weighted error. Each is rounded before the rest are fitted.

    A denominator starts with 1, and its other coefficients follow the numerator's.
    """
    points = (low + high) / 2 + (high - low) / 2 * np.cos((np.arange(2000) + 0.5) * np.pi / 2000)
    values = sample(function, points)
    below = np.vander(points, denominator + 1, increasing=True)[:, 1:]
    terms = np.hstack([np.vander(points, degree + 1, increasing=True), -below * values[:, None]])
    scale = wanted = np.abs(sample(weight, points) if weight else 1 / values)
    # Multiplying through by the denominator makes the problem linear; the last estimate of it divides it out again.
    for _ in range(4 if denominator else 0):
        scale = wanted / (1 + below @ minimax(terms * scale[:, None], values * scale)[degree + 1 :])
    basis, residual = terms * scale[:, None], values * scale
    coefficients = []
    for k in range(basis.shape[1]):
        coefficients.append(np.float32(minimax(basis[:, k:], residual)[0]))
        residual = residual - basis[:, k] * coefficients[-1]
    return coefficients, float(np.abs(residual).max())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("function", help="an expression in x, over Python's math module")
    parser.add_argument("low", type=float)
    parser.add_argument("high", type=float)
    parser.add_argument("degree", type=int)
    parser.add_argument("--weight", help="what an error is multiplied by; the default makes it relative")
    parser.add_argument("--denominator", type=int, default=0, help="the degree of a rational function's denominator")
    fitted, error = fit(**vars(parser.parse_args()))
    print(f"{', '.join(map(str, fitted))}  // error {error * 2**24:.2f} * 2^-24")
