"""Every number that shapes `auto`'s answers, with its reason. The gate's are fitted, in `fitted_gate`.

Embedded rows lie at a mean squared distance of 1, which is what lets widths and ridges be constants.
A pair named `FADE` is where an expert has its full weight and where it has none. Between the two the
weight changes steadily, so that one more label or class never changes the answer by a step.
"""

# How much of a large table is read. These bound time and memory.

WARP_ROWS = 2000
"""Enough to place a column's quantiles."""
TOPIC_ROWS = 50_000
GRAPH_ROWS = 6000
"""Predicting measures a row's distance to each of these."""
PSEUDO_LABELED_ROWS = 1000
"""Pseudo-labelling inverts matrices of this size."""
MOST_LANDMARKS = 1500
"""Kernel ridge regression is exact up to this many labels, and is Nyström's approximation beyond."""
KERNEL_ROWS = 50_000
TREE_ROWS = 20_000
"""For one tree. Each tree draws its own."""
TREE_VALUES = 200_000
"""Rows times classes for one tree, which keeps a forest within some 40 MB."""
HELD_OUT_ROWS = 2000
"""Enough to weigh eight experts."""
SHARE_ROWS = 5000
"""Enough to see the share of a class of 1%."""
MOST_ROWS_TO_REFIT = 10_000
"""With more labels, one fit that lacks all the held-out rows is as good as one for each fold."""
SIGN_ROWS = 200
"""In which distinct values are counted. A fixed number keeps the counts comparable between tables."""
MOST_VALUES = 50_000_000
"""In one matrix of rows."""

# The embedding.

WARP_QUANTILES = (0.004, 0.008, 0.016, *(step / 32 for step in range(33)), 0.984, 0.992, 0.996)
"""Even steps, and finer ones in the tails, where a rare cluster lies."""
LARGEST_STANDARD_SCORE = 6
"""A wild value counts as this far out. A cluster of 1% of the rows is seldom further."""
MOST_WARPED_SPARSE_COLUMNS = 500
TOPICS, MOST_TOPIC_COLUMNS = 100, 50_000
"""The usual size for latent semantic analysis."""
PRINCIPAL_AXES = 50
"""Fainter directions are mostly noise, which would blur who is whose neighbour."""

# Pseudo-labelling.

PSEUDO_LABEL_FADE = (0.6, 0.3)
"""In the share of its rows that have no label."""
PSEUDO_LABEL_CLASS_FADE = (100, 200)
"""In classes, to which its time is proportional."""
LABELINGS_PER_VIEW, LABELING_FOLDS = 24, 6
"""Two classes get twice as many, since they need only one class's scores."""
SELF_TRAINING_STEPS = 8
SELF_TRAINING_GAIN = 1.5
"""Above 1, self-training pushes the boundary toward thin regions."""
SHARE_PRIOR_ROWS = 3
"""Imagined labels of each class, which pull the drawn class shares toward even ones."""
KNOWN_SHARE_ROWS = 1000
"""Shares that the user states count as if this many random labels had shown them."""
PICKED_LABEL_WEIGHT = 0.25
"""What a picked label says of the class shares, beside a random one."""
LABEL_NOISE, INTERCEPT_VARIANCE = 0.1, 0.3
"""Of Gaussian processes whose kernel has variance 1."""
SMOOTHER_ROWS, SMOOTHER_GROWTH = 200, 0.7
"""A view's ridge is as listed at this many rows, and grows as this power of their number."""
VIEW_RIDGES = {"linear": 0.6, "signal": 2.0, "whitened": 1.0, "shared": 2.0}
WHITENED_COHERENCE_WEIGHT = 30
"""How much a labelling's coherence in that view adds to its log weight. Few are coherent once whitened."""
SIGNAL_COHERENCE_WEIGHT = 16
"""The same, times the cube of the noise's share of the variance. Only amid noise is that view a test."""
FIRMNESS_WEIGHT = 55
"""The same for its mean chance of the likeliest class, which is near 1 if its boundary lies in a gap."""
SUPPORT_WEIGHT = 0.27
"""Below 1, since a labelling was drawn to fit most of the labels that now support it."""
WHITENING_FLOOR = 0.02
"""Directions with a smaller share of the variance are not stretched further."""
ISOLATION_IN_VIEW, ISOLATION_IN_PRIOR, ISOLATION_IN_EXTENSION = 0.05, 0.4, 0.1
"""The variance given to how isolated a row is, since one class is often the scattered one."""
EXTENSION_KERNEL, EXTENSION_RIDGE = (2.0, 1.0, 1.0), 0.4
"""They carry pseudo-labels to new rows. A kernel weights x·y, exp(−d²) and exp(−4d²)."""

# The neighbour graph.

GRAPH_FADE = (500, 1000)
"""In labels, to which its time is proportional. By then the kernel and the forest do the same job."""
GRAPH_NEIGHBOURS, GRAPH_SHARPNESS = 8, 5
"""An edge weighs exp(−sharpness · d² / d² of the last neighbour), whatever the local density."""
GRAPH_WHITENING = 0.15
"""An axis is scaled by its variance to minus this power, so that lighting or size does not drown shape."""
GRAPH_DECAY, GRAPH_STEPS = 0.02, 16
"""A label fades by this share at each edge. The steps are enough for it to cross a cluster."""
GRAPH_RIDGE = 0.03

# The supervised experts.

RELEVANCE_FADE = (200, 500)
"""In labels. By then the forest finds the relevant columns better."""
RELEVANCE_FLOOR = 0.65
"""Over the root of the number of labels, this is added to a column's squared correlation with them."""
AXES_VARIANCE, COLUMNS_VARIANCE = 0.3, 0.1
"""The prior variances that lie along the principal axes and along single columns. The noise's is 1."""
LOGISTIC_FADE = (80, 30)
"""In labels. It seldom gains, but it keeps `auto` level with logistic regression where that is the truth."""
KERNEL = (1.0, 1.0, 0.0)
KERNEL_RIDGE = 0.03
"""Small, for clean classes. Noisy ones are better served by the forest and logistic regression."""
FOLDS = 4
LOGITS_PER_PROBABILITY = 4
"""The slope of the logit at one half, which puts all experts' scores on one scale."""
FOREST_TREES = 64
"""More gain under 1% in a blend."""
SPLIT_COLUMN_SHARE, MOST_SPLIT_COLUMNS = 0.3, 30
"""A split tries more columns than the usual square root, since few columns of a record matter."""
BOOSTING_FADE = (2000, 1000)
"""In labels. With fewer it adds nothing to the forest; with tens of thousands it can add much."""
BOOSTING_ROUNDS, BOOSTING_RATE, ROWS_PER_BOOSTED_LEAF, MOST_BOOSTED_LEAVES = 60, 0.15, 100, 48

# The blend.

TELLING_FLAG_SHARE = 0.15
"""Two-valued columns with this share of the variance mark records, and more of them tell no more."""
WEIGHT_DOUBT, WEIGHT_FLOOR = 0.7, 1.5
"""An ensemble weight w from the gate has a standard deviation of doubt · (w + floor)."""
SLOW_EXPERTS, FAINT_SHARE = ("graph", "pseudo_labels"), 0.05
"""These take most of a prediction's time. With less than this share of the weight they earn nothing."""
STACKING_ROWS = 50
"""The doubt is halved at this many labels. Leaving one out of few tilts the class shares against it."""
MOST_EVIDENCE_ROWS = 100
"""The gate heeds held-out labels as the root of their number, up to here. Stacking does the rest."""
CAUTION_ROWS = 2
"""Logits shrink by n / (n + this) with n labels, as the gate is too sure on tables that it has not seen."""
CLASS_BOLDNESS, CALIBRATING_LABELS = 0.17, 10
"""Logits grow by this times log(classes / 2), until each class has about this many labels. Holding out one of
a class's two or three labels makes the experts look worse than they are."""
