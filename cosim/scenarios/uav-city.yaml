description: The city after its network has failed but for four RSUs, and six UAVs that carry servers to the devices
extends: city
steps: 300
agents: {greedy: {}, chase-demand: {}}
sites: {rsus: 4, base_stations: 0}
compute:
  edge: {cores: 4}
# The RSUs' three carriers, the UAVs' three and their six backhaul links take 120 MHz each, of the band's 500.
uavs:
  count: 6
  backhaul_bandwidth_hz: 20e6
  cpu: {cores: 4}
  charge: [1, 0.2, 0.8, 0.4, 0.6, 0.25]  # as in a fleet that has been at work, so two of them recharge during a run
