description: The plus forms of all five methods at once in Helsinki, for vehicles, pedestrians and field devices
extends: rb-dqn-city
steps: 120
agents:
  tdlb-ddpg: {use: tdlb-ddpg-plus, devices: [vehicle]}
  hkdmp: {use: hkdmp-plus, devices: [pedestrian]}  # and it places the servers
  dqn-tsao: {use: dqn-tsao-plus, devices: [field]}
  mddpg: {use: mddpg-plus}
  rb-dqn: {use: rb-dqn-plus}
# Two thirds of the RSUs have a server, each half as fast again, so the total is that of `city`.
placement: {server_share: 0.667, downtime_s: 1, cost_per_m: 2e-4}
radio: {channels: 2, channel_devices: [field], cloud_link_power_w: 1}
compute:  # a gigacycle takes 1 J on a device, 0.4 J at the edge and 0.1 J in the cloud
  edge: {cpu_hz: 15e9, kappa: 1.8e-30}
  cloud: {kappa: 2.5e-31}
workload:
  types:
    safety:
      arrivals: periodic
      size_bits: [0.05e6, 0.15e6]
      cycles_per_bit: 1000
      result_bits: 10e3
      deadline_s: 0.3
      priority: 1
    perception:
      size_bits: [0.25e6, 0.75e6]
      cycles_per_bit: 450
      result_bits: 50e3
      deadline_s: 1.5
      dag: {shape: fork_join, tasks: [2, 4], edge_bits: 50e3}
    augmented_reality:
      devices: [pedestrian]
      size_bits: [0.5e6, 1e6]
      cycles_per_bit: 800
      result_bits: 200e3
      priority: 3
    analysis:
      devices: [field]
      rate_hz: 0.5
      cycles: [0, 1e9]
      size_bits: [0, 8e6]
      priority: [1, 9]
      deadline_s: [2, 6]
