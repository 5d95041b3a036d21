# Scores can only be compared within one version. A change to the cases, or to a model that they use, makes a new one.
title: cosim benchmark, version 1
scenario: bench-whole
seeds: [9001, 9002, 9003, 9004, 9005]
set:
  traffic.backend: replay
  agent.points: [offloading]

agents:
  local: {}
  random: {}
  nearest: {}
  greedy: {}
  lyapunov: {}
  best-split: {}
  cost-sum: {}
  tdlb-ddpg: {}
  tdlb-ddpg-plus: {}
  deadline-aware: {}
  marginal-cost: {}
  generalist: {}
  floor: {}

studies:
  whole:
    grid: &cases
      place:
        label: Map
        values: [centre, grid, suburb, motorway]
        set:
          map: [helsinki, portland, maia, highway]
          traffic.vehicles: [150, 440, 330, 120]
          traffic.pedestrians: [90, 130, 70, 0]
          sites.rsus: [24, 42, 40, 14]
          radio.line_of_sight: [buildings, probability, probability, always]
      load:  # the tasks need about 30% and 70% of all CPUs, and 100% at the peak of the rush hour
        label: Load
        values: [light, heavy, rush]
        set:
          workload.rate_scale: [0.8, 1.8, 1]
          workload.profile: [[], [], [[0, 1], [15, 2.6], [25, 2.6], [40, 1]]]
          outages.rsu_uptime_s: [3600, 3600, 150]
          outages.link_uptime_s: [7200, 7200, 300]
          outages.repair_s: [30, 30, 10]
  split:
    scenario: bench-split
    grid: *cases

metrics:
  mean_device_energy_j: Device energy per task (J)

quick:  # people will run it again and again, so it has none of the test maps or seeds
  seeds: [1, 2]
  set: {steps: 10}
  studies:
    whole: &two_maps
      grid:
        place:
          values: [centre, motorway]
          set:
            map: [helsinki, highway]
            traffic.vehicles: [150, 120]
            traffic.pedestrians: [90, 0]
            sites.rsus: [24, 14]
            radio.line_of_sight: [buildings, always]
    split: *two_maps
