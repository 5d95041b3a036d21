import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cosim_network.routing import routes


@given(st.integers(1, 30), st.integers(0, 60), st.integers(0, 1000))
def test_routes_are_networkxs_shortest_paths(sites, links, seed):
    graph = nx.gnm_random_graph(sites, links, seed)
    next_site, hops = routes(sites, np.array(graph.edges, int).reshape(-1, 2))
    for destination, lengths in nx.all_pairs_shortest_path_length(graph):
        closer = nx.predecessor(graph, destination)
        assert hops[destination].tolist() == [lengths.get(site, -1) for site in range(sites)]
        assert next_site[destination].tolist() == [max(closer.get(site, []), default=-1) for site in range(sites)]
