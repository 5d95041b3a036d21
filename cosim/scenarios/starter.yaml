description: 20 vehicles, 8 RSUs and one kind of task, with the simple radio; the place to begin
map: helsinki
steps: 60
traffic: {vehicles: 20, pedestrians: 0}
sites: {rsus: 8}
radio: {rsu_range_m: 300}
workload:
  types:
    detection: {rate_hz: 3, size_bits: [0.5e6, 2e6], cycles_per_bit: 500, deadline_s: 0.5}
