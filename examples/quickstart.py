"""Two Rashomon sets: quintics on three rows, and halfspaces on the iris data."""

import sympy as sp
from sklearn.datasets import load_iris

import rashomon_sym as rs

rows = rs.Dataset({"x": [-1, 1, 2]}, y=[0, 0, 1])
real = rs.hypotheses(rs.families.polynomial(degree=5), rows)
natural = rs.hypotheses(rs.families.polynomial(degree=5, domain=sp.S.Naturals0), rows)
R = real.rashomon("1/3")
print(f"Real quintics give {real.count()} labelings; those within 1/3 of the best loss are {list(R)}.")
print(f"Natural coefficients give {list(natural)}, and so reach {R.share_in(natural)} of that set.")

X, y = load_iris(return_X_y=True)
iris = rs.Dataset(X[y > 0], y[y > 0], positive=2)
H = rs.hypotheses(rs.families.linear(), iris)
R = H.rashomon(mistakes=2)
print(f"\nThe best halfspace tells versicolor from virginica with a loss of {H.best_loss()}.")
print(f"Within two more mistakes lie {R.count()} labelings, which disagree on {len(rs.ambiguous_rows(R))} rows.")
print(rs.Table(["loss", "labelings"], R.loss_counts().items()).to_text())
