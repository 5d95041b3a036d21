description: The TDLB-DDPG paper's setting; 40 RSUs, a channel per vehicle, nine types of dependent tasks
# The paper gives no cycles per bit, path to the cloud or length of a run. They were chosen from rules alone: so that
# random-tier responds about a sixth sooner than local, as in the paper, and greedy misses some deadlines of 3 s but
# hardly any of 4.5 s. That overloads the vehicles and the RSUs, so a longer run has longer queues.
map: portland
steps: 10
agents: {tdlb-ddpg: {}}
shipped_weights: paper
reward: cosim_agents.tdlb_ddpg.reward:paper_reward
traffic: {vehicles: 600, pedestrians: 0}
sites: {rsus: 40, base_stations: 1}
radio: {update_interval_s: null, sharing: dedicated, rsu_range_m: 200, base_station_range_m: 3000}
backhaul: {rate_bps: null, latency_s: 0}
compute:
  empty_results_return: false
  vehicle: {cpu_hz: 0.5e9}
  edge: {cpu_hz: 2.5e9}
  cloud: {via: base_station, shared_link: false, rate_bps: 10e6, latency_s: 0.1}
  dispatch_cycles: 5e6
  common_work: 0.2
# An RSU whose CPU and band are both busy has a load of 0.8, so that all three weights of Eq. 15 occur.
observation: {load_weights: [0.6, 0.1, 0.1, 0.2]}
workload:
  timing: slotted
  # 7 applications and 14 tasks a second on each vehicle. The ranges follow each type's grades in Table 1.
  types:
    autonomous_driving:
      rate_hz: 0.78
      size_bits: [8e6, 12e6]
      cycles_per_bit: [5, 11]
      deadline_s: [3.0, 3.5]
      priority: 1
      subtypes: 3
      dag: {shape: random, tasks: [1, 3]}
    vehicle_networking:
      rate_hz: 0.78
      size_bits: [8e6, 12e6]
      cycles_per_bit: [2, 8]
      deadline_s: [4.0, 4.5]
      priority: 2
      subtypes: 3
      dag: {shape: random, tasks: [1, 3]}
    environment_perception:
      rate_hz: 0.78
      size_bits: [10e6, 14e6]
      cycles_per_bit: [5, 11]
      deadline_s: [3.0, 3.5]
      priority: 2
      subtypes: 3
      dag: {shape: random, tasks: [1, 3]}
    vehicle_control:
      rate_hz: 0.78
      size_bits: [8e6, 10e6]
      cycles_per_bit: [2, 8]
      deadline_s: [3.0, 3.5]
      priority: 1
      subtypes: 3
    security:
      rate_hz: 0.78
      size_bits: [8e6, 12e6]
      cycles_per_bit: [2, 8]
      deadline_s: [3.5, 4.5]
      priority: 1
      subtypes: 3
      dag: {shape: random, tasks: [2, 4]}
    infotainment:
      rate_hz: 0.78
      size_bits: [10e6, 14e6]
      cycles_per_bit: [2, 8]
      deadline_s: [4.0, 4.5]
      priority: 3
      subtypes: 3
    health_monitoring:
      rate_hz: 0.78
      size_bits: [10e6, 14e6]
      cycles_per_bit: [5, 11]
      deadline_s: [3.5, 4.5]
      priority: 2
      subtypes: 3
      dag: {shape: random, tasks: [2, 4]}
    post_processing:
      rate_hz: 0.78
      size_bits: [14e6, 16e6]
      cycles_per_bit: [8, 14]
      deadline_s: 4.5
      priority: 2
      subtypes: 3
      dag: {shape: random, tasks: [2, 4]}
    background:
      rate_hz: 0.78
      size_bits: [14e6, 16e6]
      cycles_per_bit: [2, 8]
      deadline_s: 4.5
      priority: 3
      subtypes: 3
