"""When is a Rashomon set finite, and of what? Quintics on three rows, under both tie rules."""

import sympy as sp

import rashomon_sym as rs

x = sp.Symbol("x")
data = rs.Dataset({"x": [-1, 1, 2]}, y=x**2 - sp.pi >= 0)
print(f"The truth is {data.y}. There are {rs.hypotheses(rs.families.all_mappings(), data).count()} mappings in all.")

for strict in (False, True):
    F = rs.hypotheses(rs.families.polynomial(degree=5, strict=strict), data)
    G = rs.hypotheses(rs.families.polynomial(degree=5, domain=sp.S.Naturals0, strict=strict), data)
    R, S = F.rashomon("1/3"), G.rashomon("1/3")
    print(f"\nWith the rule p(x) {'>' if strict else '>='} 0:")
    sets = {"real coefficients, F": F, "R(F)": R, "natural coefficients, G": G, "R(G)": S}
    print(rs.measure_table(sets, {"models": rs.HypothesisSet.count_models, "labelings": list}).to_text())
    print(f"G reaches {list(R & G)}, which is {R.share_in(G)} of R(F).")
    outsider = S.issubset(R).counterexample
    print(f"G lies in F, but R(G) holds {outsider} and R(F) does not. A witness: {S.witness(outsider).params}")
