"""The gate, as benchmarks/auto_gate.py fitted it. Run that again when an expert changes."""

from sslm.auto.blend import Gate

GATE = Gate(
    signs={
        "flags": (0.064, 0.072, -1.128),
        "mixed_columns": (0.665, 0.549, -0.724),
        "breadth": (2.216, 0.955, 0.878),
        "labels_kept": (-0.158, 0.172, 0.443),
        "doubt": (0.365, 0.21, -0.746),
    },
    clustered={
        "pseudo_labels": (0.959, -0.027, 0.009),
        "graph": (0.468, -0.03, 0.458),
        "wide": (-1.104, 0.114, 0.042),
        "relevant_axes": (-1.918, -0.084, -0.008),
        "label_shares": (-0.394, 0.529, -0.019),
        "forest": (-1.062, 0.023, -0.016),
        "logistic": (-1.318, -0.127, -0.014),
        "narrow": (-0.413, -0.071, 0.024),
        "boosting": (-0.28, -0.013, -0.002),
    },
    unclustered={
        "pseudo_labels": (-1.931, 0.26, 0.124),
        "graph": (-2.725, -0.153, 0.026),
        "wide": (-2.505, 0.091, 0.123),
        "relevant_axes": (0.261, -0.164, 0.04),
        "label_shares": (0.964, 0.155, -0.261),
        "forest": (-0.387, 0.187, 0.219),
        "logistic": (-1.411, -0.058, 0.039),
        "narrow": (0.016, -0.057, 0.354),
        "boosting": (-0.335, -0.046, -0.008),
    },
    intercept=-1.466,
    lead_slope=0.163,
)
