description: Central Helsinki with its buildings, 3GPP radio, interference and handover; the default
map: helsinki
steps: 120
radio:
  path_loss: tr38901_umi
  base_station_path_loss: tr38901_uma
  rsu_height_m: 10
  rsu_range_m: 300
  antenna_gain_db: 8
  line_of_sight: buildings
  shadowing: true
  fading: rician
  interference: true
  max_spectral_efficiency_bps_hz: 7.4
  handover_hysteresis_db: 3
  handover_interruption_s: 0.05
outages: {rsu_uptime_s: 3600, link_uptime_s: 7200, repair_s: 30}
compute:
  vehicle: {cpu_hz: 1e9}
  pedestrian: {cpu_hz: 0.8e9}
  edge: {cpu_hz: 10e9}
workload:
  types:
    safety:
      arrivals: periodic
      rate_hz: 1
      size_bits: [0.1e6, 0.3e6]
      cycles_per_bit: 500
      result_bits: 10e3
      deadline_s: 0.3
      priority: 1
    perception:
      rate_hz: 1
      size_bits: [0.5e6, 1.5e6]
      cycles_per_bit: 300
      result_bits: 50e3
      deadline_s: 1.5
      dag: {shape: fork_join, tasks: [2, 4], edge_bits: 100e3}
    augmented_reality:
      devices: [pedestrian]
      rate_hz: 1
      size_bits: [1e6, 2e6]
      cycles_per_bit: 400
      result_bits: 200e3
      deadline_s: 1
      priority: 3
