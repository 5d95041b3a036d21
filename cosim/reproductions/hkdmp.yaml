title: "HKDMP: server placement with offloading"
scenario: hkdmp-paper
seeds: 5
# Each learner is trained at 14 devices, 3 servers and 2-3 MB, for its own number of episodes, and those weights serve
# every point. Devices roam anew in nearly every episode, or a network that sees positions would learn them by heart.
training: {seeds: 3, traffic_seeds: 1000}

agents:
  HKDMP: hkdmp
  HDMP: hdmp
  HKDMD: hkdmd
  HKDP: hkdp
  Random: random-placement
  Untrained: {use: hkdmp, training: {episodes: 0}}
  HKDMP-plus: hkdmp-plus
  Plus without savings: {use: hkdmp-plus, estimated_savings: false}
  Plus without externality: {use: hkdmp-plus, externality: false}
  Plus without externality or crowding: {use: hkdmp-plus, externality: false, crowding: false}
  Static: static-placement
  K-means greedy: kmeans-greedy
  K-means forecast: kmeans-forecast
  Selfish forecast: {use: kmeans-forecast, externality: false}
  Exhaustive per slot: exhaustive-placement
  # The optimum in hindsight is no policy. It takes the place of one metric, in a run that serves no other purpose.
  Bound (slot cost only):
    use: static-placement
    set: {metrics.slot_cost: "cosim_agents.hkdmp.optimum:OfflineOptimum"}

studies:
  main: {}
  devices:
    agents: &compared [HKDMP, HDMP, HKDMD, HKDP, Random, K-means forecast]
    grid:
      traffic.vehicles: {values: [6, 8, 10, 12, 14], label: Devices}
  size:
    agents: *compared
    grid:
      size:
        label: Mean task size
        unit: MB
        values: [0.5, 1.5, 2.5, 3.5, 4.5]
        set:
          workload.types.task.size_bits: [[0, 8e6], [8e6, 16e6], [16e6, 24e6], [24e6, 32e6], [32e6, 40e6]]
  servers:
    agents: *compared
    grid:
      placement.servers: {values: [2, 3, 4, 5], label: Servers}
  city:  # which the paper does not have, so the length of training is ours
    scenario: hkdmp-city
    seeds: [2, 3, 4, 5, 6]  # settings were chosen on seeds 0 and 1
    agents: [HKDMP, HKDMP-plus, Random, Static, K-means greedy, K-means forecast]
    # An actor that never meets a crowd does not learn when to keep a task on its device.
    training:
      episodes: 60
      traffic_seeds: 4
      set: {steps: 60, traffic.vehicles: 400, decision_interval_s: 0.1, agents.HKDMP.epochs: 2}

metrics:
  metrics.slot_cost: Slot cost
  metrics.task_cost: Task cost
  mean_energy_j: Energy (J)
  metrics.task_imbalance: Imbalance (tasks)
  moving_cost: Moving cost of a run
  local_share: Share run locally

figures:
  main: {study: main, metric: metrics.slot_cost, title: Distance to the optimum}
  fig4: {study: main, kind: curves, metric: total_reward, agents: [HKDMP, HDMP, HKDMD, HKDP], title: Fig. 4}
  fig5: {study: devices, metric: &costs [mean_response_s, mean_energy_j, moving_cost], title: Fig. 5}
  fig6: {study: devices, metric: &shares [metrics.task_imbalance, metrics.task_cost], title: Fig. 6}
  fig7: {study: size, metric: *costs, title: Fig. 7}
  fig8: {study: size, metric: *shares, title: Fig. 8}
  fig9: {study: servers, metric: *costs, title: Fig. 9}
  fig10: {study: servers, metric: *shares, title: Fig. 10}
  city: {study: city, metric: [metrics.slot_cost, success_rate], title: Helsinki}

quick:
  seeds: 2
  training: {seeds: 1, episodes: 10}
  studies:
    main: {agents: [HKDMP, HDMP, HKDMD, HKDP, Random, Untrained, HKDMP-plus, K-means forecast]}
    devices: {grid: {traffic.vehicles: {values: [6, 14]}}}
    size: null
    servers: null
    city: null
