"""Audit the halfspaces that tell versicolor from virginica within two mistakes of the best."""

import sympy as sp
from sklearn.datasets import load_iris

import rashomon_sym as rs

X, y = load_iris(return_X_y=True)
names = ["sepal length", "sepal width", "petal length", "petal width"]
data = rs.Dataset(dict(zip(names, X[y > 0].T, strict=True)), y=y[y > 0], positive=2)
R = rs.hypotheses(rs.families.linear(), data).rashomon(mistakes=2)

print(rs.audit(R, group=sp.Symbol("sepal width") >= 3))

print("\nThe rows that most members flip:")
shares = rs.flip_shares(R)
for row in sorted(rs.ambiguous_rows(R), key=shares.__getitem__, reverse=True)[:3]:
    print(f"  row {row}: {shares[row]} of the members")

print("\nThe rise in the error rate when a column is switched, over all models of the set:")
ranges = [(name, *rs.reliance_range(R, name, estimator="half_split")) for name in names]
print(rs.Table(["column", "least", "greatest"], ranges).to_text(decimals=2))

chain = {f"depth {depth}": rs.families.trees(depth) for depth in (1, 2, 3)}
depth, tree = rs.simplest_model(R, chain)
print(f"\nThe shallowest tree that labels the rows as a member does has {depth}:\n{tree}")
