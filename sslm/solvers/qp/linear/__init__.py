"""Solves the QP of a linear kernel on many rows, in time and memory linear in the non-zeros.

It is chosen past the sizes in docs/scale.md, and for a Gaussian kernel of low rank. Start at program.py.

    program.py      rounds of work, each ended by a check of the optimality condition on every row
    coordinates.py  a round by dual coordinate descent (Hsieh et al. 2008): for wide rows
    pairs.py        such rounds in one compiled call, for an SVM on some rows of a sparse matrix
    newton.py       a round by Newton steps (Li, Sun and Toh 2018): for narrow rows, or where descent stalls
    directions.py   the linear system of one Newton step
    iterate.py      a candidate solution, and how far it is from optimal
    design.py       the matrix A for which Q = AA', and entries.py its compiled loops
"""
