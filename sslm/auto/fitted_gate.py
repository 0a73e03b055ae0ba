"""The gate, as benchmarks/auto_gate.py fitted it. Run that again when an expert changes."""

from sslm.auto.blend import Gate

GATE = Gate(
    signs={
        "flags": (0.064, 0.072, -1.139),
        "mixed_columns": (0.665, 0.549, -0.677),
        "breadth": (2.216, 0.955, 0.847),
        "labels_kept": (-0.158, 0.172, 0.454),
        "doubt": (0.365, 0.21, -0.73),
    },
    clustered={
        "pseudo_labels": (0.926, -0.032, 0.008),
        "graph": (0.433, -0.057, 0.474),
        "kernel": (-1.239, 0.445, 0.332),
        "relevant_axes": (-1.904, -0.089, -0.009),
        "label_shares": (-0.433, 0.481, -0.021),
        "forest": (-1.16, 0.009, -0.016),
        "logistic": (-1.403, -0.138, -0.016),
        "boosting": (-0.387, -0.028, -0.002),
    },
    unclustered={
        "pseudo_labels": (-1.92, 0.244, 0.122),
        "graph": (-2.756, -0.155, 0.024),
        "kernel": (-2.634, 0.042, 0.095),
        "relevant_axes": (0.278, -0.184, 0.04),
        "label_shares": (0.975, 0.155, -0.263),
        "forest": (-0.395, 0.198, 0.24),
        "logistic": (-1.452, -0.049, 0.041),
        "boosting": (-0.495, -0.08, -0.004),
    },
    intercept=-1.379,
    lead_slope=0.166,
)
