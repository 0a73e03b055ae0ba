"""Solves one SVM on dense rows of few columns, exactly and in a single compiled call.

It takes the Newton steps of linear/newton.py, whose docstring explains zones and stages. That solver takes
any rows and levels, and spends a tenth of a millisecond in Python on each step. This one takes a hinge with
one cost, and is done with a thousand rows in that time.

A row is held as a = y·(x − center, 1) and the fit as one *point* p = (w, b), so a row's margin is ⟨a, p⟩. Its
dual weight α = |θ| lies between 0 and the cost.

    solver.py   samples, stages and the check of every row; start reading at `solve`
    stage.py    the Newton steps of one stage
    system.py   the linear system of one step
    rows.py     the rows in play
"""
