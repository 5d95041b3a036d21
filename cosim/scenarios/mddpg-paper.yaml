description: "MDDPG's paper: ten servers pass on the Poisson tasks of 45 unevenly spread IIoT devices"
map: null
steps: 300
decision_interval_s: 0
drain_s: 1000
agents: {nearest: {}, mddpg: {}}
shipped_weights: paper
traffic: {mobility: random_direction, vehicles: 0, area_m: [1400, 400]}
sites:
  grid: {columns: 5, rows: 2, spacing_m: 200}
# At 5/9 tasks a second each, 2 to 9 devices give a station the paper's 1 to 5 tasks a second.
field:
  per_rsu: [9, 2, 7, 3, 2,
            4, 8, 2, 6, 2]
# The paper counts no time for the upload, so the radio is made too fast to matter.
radio: {update_interval_s: null, sharing: dedicated, bandwidth_hz: 10e9, device_power_w: 1, antenna_gain_db: 20}
# A capacity of 3 s of work guards a receiver against overload, but is too loose to do the balancing itself.
backhaul: {rate_bps: 20e9, latency_s: 0, migration_horizon_s: 3}
compute:
  empty_results_return: false
  edge: {cpu_hz: 6e9, buffer_tasks: null, memory_bits: null}
# 1, 3 and 6 MB at 600 M cycles a MB: the servers are 70% busy, and the densest cell offers its own 140%.
workload:
  deadline_s: 1000
  types:
    small: {devices: [field], rate_hz: 0.2222, size_bits: 8e6, cycles_per_bit: 75}
    medium: {devices: [field], rate_hz: 0.2222, size_bits: 24e6, cycles_per_bit: 75}
    large: {devices: [field], rate_hz: 0.1111, size_bits: 48e6, cycles_per_bit: 75}
