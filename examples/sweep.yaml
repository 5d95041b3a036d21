# cosim sweep examples/sweep.yaml --out results/load
title: Heuristics under growing load
scenario: starter
seeds: 5

agents:
  Greedy: greedy
  Nearest: nearest
  Random: random
  Cloud: cloud

studies:
  vehicles:
    grid:
      traffic.vehicles: [10, 20, 40, 80]
  size:
    grid:
      size:
        label: Mean task size
        unit: Mbit
        values: [0.5, 1, 2]
        set:
          workload.types.detection.size_bits: [[0.25e6, 0.75e6], [0.5e6, 1.5e6], [1e6, 3e6]]

figures:
  vehicles: {study: vehicles, metric: [mean_cost_s, success_rate]}
  size: {study: size, kind: bars, metric: [mean_cost_s, mean_energy_j]}

claims:
  - {text: Greedy costs least at every load, study: vehicles, metric: mean_cost_s, agent: Greedy, is: lowest}
  - {text: Greedy uses the least energy, study: size, metric: mean_energy_j, agent: Greedy, is: lowest}

quick:
  seeds: 2
  set: {steps: 10}
  studies:
    vehicles: {grid: {traffic.vehicles: [10, 20]}}
