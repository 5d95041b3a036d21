description: Central Helsinki with its buildings, 3GPP radio, interference and handover; the default
map: helsinki
steps: 120
radio:
  # Three carriers for the RSUs and three for the base stations take 240 MHz of the band's 500.
  technology: 5G NR in band n78 (3.3 to 3.8 GHz), on 40 MHz carriers that TDD divides evenly between up and down
  frequency_hz: 3.5e9
  bandwidth_hz: 20e6
  base_station_bandwidth_hz: 20e6
  path_loss: tr38901_umi
  base_station_path_loss: tr38901_uma
  rsu_height_m: 10
  rsu_range_m: 300
  antenna_gain_db: 8
  line_of_sight: buildings
  shadowing: true
  fading: rician
  interference: true
  min_snr_db: -10  # this and the next three are the link abstraction of 3GPP TR 36.942, capped at 256-QAM
  uplink_efficiency: 0.4
  downlink_efficiency: 0.6
  max_spectral_efficiency_bps_hz: 7.4
  handover_hysteresis_db: 3
  handover_filter_s: 0.5
  handover_trigger_s: 0.48
  handover_interruption_s: 0.05
outages: {rsu_uptime_s: 3600, link_uptime_s: 7200, repair_s: 30}
compute:
  vehicle: {cpu_hz: 1e9}
  pedestrian: {cpu_hz: 0.8e9}
  edge: {cpu_hz: 10e9}
# A device's tasks take about three quarters of its own CPU, so some policy is stable however dense a city is.
# Under greedy, they keep Helsinki's servers about half busy.
workload:
  types:
    safety:
      arrivals: periodic
      rate_hz: 1
      size_bits: [0.05e6, 0.15e6]
      cycles_per_bit: 1000
      result_bits: 10e3
      deadline_s: 0.3
      priority: 1
    perception:
      rate_hz: 1
      size_bits: [0.25e6, 0.75e6]
      cycles_per_bit: 450
      result_bits: 50e3
      deadline_s: 1.5
      dag: {shape: fork_join, tasks: [2, 4], edge_bits: 50e3}
    augmented_reality:
      devices: [pedestrian]
      rate_hz: 1
      size_bits: [0.5e6, 1e6]
      cycles_per_bit: 800
      result_bits: 200e3
      deadline_s: 1
      priority: 3
