"""HKDMP (Bai and Lu 2025): edge servers that move between stations, and devices that choose among them."""

AGENTS = {
    "hkdmp": "method.Hkdmp",
    "hkdmp-plus": "method.HkdmpPlus",
    "hdmp": "method.Hdmp",
    "hkdmd": "method.Hkdmd",
    "hkdp": "method.Hkdp",
    "random-placement": "baselines.RandomPlacement",
    "static-placement": "baselines.StaticPlacement",
    "kmeans-greedy": "baselines.KMeansGreedy",
    "kmeans-forecast": "baselines.KMeansForecast",
    "exhaustive-placement": "optimum.ExhaustivePlacement",
}
BASELINES = ("hdmp", "hkdmd", "hkdp", "random-placement")

# All four saw estimates at both levels. Their stored `kmeans` and `algorithm` tell them apart.
FORMAT_1 = dict.fromkeys(
    ("hkdmp", "hdmp", "hkdmd", "hkdp"), ("hkdmp-plus", {"estimated_savings": True, "estimated_costs": True})
)
