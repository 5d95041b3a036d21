"""HKDMP (Bai and Lu 2025): edge servers that move between stations, and devices that choose among them."""

AGENTS = {
    "hkdmp": "method.Hkdmp",
    "hdmp": "method.Hdmp",
    "hkdmd": "method.Hkdmd",
    "hkdp": "method.Hkdp",
    "random-placement": "baselines.RandomPlacement",
    "static-placement": "baselines.StaticPlacement",
    "kmeans-greedy": "baselines.KMeansGreedy",
    "exhaustive-placement": "optimum.ExhaustivePlacement",
}
