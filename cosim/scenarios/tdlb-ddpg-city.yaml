description: The city with the nine task types of TDLB-DDPG in place of its own; busy, but stable
extends: city
steps: 40
agents: {tdlb-ddpg: {}}
# Table 1 sends about 150 Mbit/s to the cloud, which the 100 Mbit/s of `city` could not carry.
compute: {dispatch_cycles: 10e6, common_work: 0.2, cloud: {rate_bps: 1e9}}
workload:
  types:
    autonomous_driving:
      rate_hz: 0.25
      size_bits: [0.05e6, 0.3e6]
      cycles_per_bit: [300, 700]
      deadline_s: [0.5, 1]
      priority: 1
      subtypes: 3
      dag: {shape: random, tasks: [1, 3], edge_bits: 20e3}
    vehicle_networking:
      rate_hz: 0.25
      size_bits: [0.05e6, 0.3e6]
      cycles_per_bit: [100, 500]
      deadline_s: [2, 4]
      priority: 2
      subtypes: 3
      dag: {shape: random, tasks: [1, 3], edge_bits: 20e3}
    environment_perception:
      rate_hz: 0.25
      size_bits: [0.15e6, 0.5e6]
      cycles_per_bit: [300, 700]
      deadline_s: [0.5, 1]
      priority: 2
      subtypes: 3
      dag: {shape: random, tasks: [1, 3], edge_bits: 20e3}
    vehicle_control:
      rate_hz: 0.25
      size_bits: [0.05e6, 0.15e6]
      cycles_per_bit: [100, 500]
      deadline_s: [0.5, 1]
      priority: 1
      subtypes: 3
    security:
      rate_hz: 0.25
      size_bits: [0.05e6, 0.3e6]
      cycles_per_bit: [100, 500]
      deadline_s: [1, 4]
      priority: 1
      subtypes: 3
      dag: {shape: random, tasks: [2, 4], edge_bits: 20e3}
    infotainment:
      rate_hz: 0.25
      size_bits: [0.15e6, 0.5e6]
      cycles_per_bit: [100, 500]
      deadline_s: [2, 4]
      priority: 3
      subtypes: 3
    health_monitoring:
      rate_hz: 0.25
      size_bits: [0.15e6, 0.5e6]
      cycles_per_bit: [300, 700]
      deadline_s: [1, 4]
      priority: 2
      subtypes: 3
      dag: {shape: random, tasks: [2, 4], edge_bits: 20e3}
    post_processing:
      rate_hz: 0.25
      size_bits: [0.5e6, 1e6]
      cycles_per_bit: [500, 900]
      deadline_s: 4
      priority: 2
      subtypes: 3
      dag: {shape: random, tasks: [2, 4], edge_bits: 20e3}
    background:
      rate_hz: 0.25
      size_bits: [0.5e6, 1e6]
      cycles_per_bit: [100, 500]
      deadline_s: 4
      priority: 3
      subtypes: 3
