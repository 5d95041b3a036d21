description: The reference workload for timing; 1000 vehicles, 40 RSUs, 14,000 DAG tasks a second
map: adlershof
steps: 600
traffic: {vehicles: 1000, pedestrians: 0}
sites: {rsus: 40}
radio: {sharing: shared}
compute:
  vehicle: {cpu_hz: 0.4e9}
  edge: {cpu_hz: 10e9}
workload:
  types:
    perception:
      rate_hz: 4
      size_bits: [50e3, 150e3]
      cycles_per_bit: 360
      deadline_s: 2
      dag: {shape: random, tasks: [2, 5], edge_bits: 10e3}
