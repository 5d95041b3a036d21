"""From OpenStreetMap to a road network, buildings, demand and radio sites."""
