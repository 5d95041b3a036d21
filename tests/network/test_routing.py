from itertools import compress

import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cosim_network.routing import Routes


@given(st.integers(1, 30), st.integers(0, 60), st.integers(0, 1000), st.sampled_from([0.03, 0.2, 0.9]))
def test_routes_stay_networkxs_shortest_paths_as_links_fail_and_come_back(sites, links, seed, changing):
    edges, rng = list(nx.gnm_random_graph(sites, links, seed).edges), np.random.default_rng(seed)
    routes, working = Routes(sites, np.array(edges, int).reshape(-1, 2)), np.ones(len(edges), bool)
    for _ in range(4):
        routes.update(working)
        graph = nx.empty_graph(sites)
        graph.add_edges_from(compress(edges, working))
        for destination in graph:
            closer, lengths = nx.predecessor(graph, destination, return_seen=True)
            assert routes.hops[destination].tolist() == [lengths.get(site, -1) for site in graph]
            assert routes.next_site[destination].tolist() == [max(closer.get(site, []), default=-1) for site in graph]
        working = working ^ (rng.random(len(edges)) < changing)
