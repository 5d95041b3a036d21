title: "HKDMP: server placement with offloading"
scenario: hkdmp-paper
seeds: 5
# Each learner is trained at 10 devices, 3 servers and 2-3 MB, and those weights serve every point.
training: {seeds: 3, episodes: 60}

agents:
  HKDMP: hkdmp
  HDMP: hdmp
  HKDMD: hkdmd
  HKDP: hkdp
  Random: random-placement
  HKDMP with externality: {use: hkdmp, externality: true}
  Untrained: {use: hkdmp, training: {episodes: 0}}
  Static: static-placement
  K-means greedy: kmeans-greedy
  K-means always: {use: kmeans-greedy, patience: null}
  Exhaustive per slot: exhaustive-placement
  # The optimum in hindsight is no policy. It takes the place of one metric, in a run that serves no other purpose.
  Bound (slot cost only):
    use: local
    set: {metrics.slot_cost: "cosim_agents.hkdmp.optimum:OfflineOptimum"}

studies:
  main: {}
  devices:
    agents: &compared [HKDMP, HDMP, HKDMD, HKDP, Random, K-means greedy]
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
  optimum:
    agents: [HKDMP, HDMP, HKDMP with externality, Static, K-means greedy, Bound (slot cost only)]
    grid:
      traffic.vehicles: {values: [6, 10, 14], label: Devices}
  rate:
    agents: [HKDMP]
    grid:
      agent.learning_rate: {values: [1e-4, 5e-4, 2.5e-3], label: Learning rate, log: true}
  city:
    scenario: hkdmp-city
    seeds: [2, 3, 4, 5, 6]  # settings were chosen on seeds 0 and 1
    agents: [HKDMP, Untrained, Random, Static, K-means greedy, K-means always]
    training: {episodes: 60, traffic_seeds: 4, set: {steps: 60, traffic.vehicles: 400}}  # crowded, as the shipped weights

metrics:
  metrics.slot_cost: Slot cost
  metrics.task_cost: Task cost
  mean_energy_j: Energy (J)
  metrics.task_imbalance: Imbalance (tasks)
  moving_cost: Moving cost of a run

figures:
  optimum: {study: optimum, metric: metrics.slot_cost, title: Distance to the optimum}
  fig3: {study: rate, kind: curves, metric: total_reward, title: Fig. 3}
  fig4: {study: main, kind: curves, metric: total_reward, agents: [HKDMP, HDMP, HKDMD, HKDP], title: Fig. 4}
  fig5: {study: devices, metric: &costs [mean_response_s, mean_energy_j, moving_cost], title: Fig. 5}
  fig6: {study: devices, metric: &shares [metrics.task_imbalance, metrics.task_cost], title: Fig. 6}
  fig7: {study: size, metric: *costs, title: Fig. 7}
  fig8: {study: size, metric: *shares, title: Fig. 8}
  fig9: {study: servers, metric: *costs, title: Fig. 9}
  fig10: {study: servers, metric: *shares, title: Fig. 10}
  city: {study: city, metric: [metrics.slot_cost, success_rate], title: Helsinki}

claims:
  # Figures 3 and 4
  - {text: 0.0005 is the best learning rate, study: rate, metric: metrics.slot_cost, agent: HKDMP, is: lowest_at,
     paper: 5e-4}
  - {text: Converges sooner than HDMP, study: main, metric: convergence_episode.total_reward, agent: HKDMP,
     is: lower, than: HDMP}
  # Figures 5 and 6. A task's reward is minus its cost.
  - {text: Less delay at 14 devices than HDMP, study: devices, at: {traffic.vehicles: 14},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HDMP, paper: 1.1}
  - {text: Less delay at 14 devices than HKDMD, study: devices, at: {traffic.vehicles: 14},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HKDMD, paper: 7.3}
  - {text: Less delay at 14 devices than HKDP, study: devices, at: {traffic.vehicles: 14},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HKDP, paper: 3.8}
  - {text: Less delay at 14 devices than Random, study: devices, at: {traffic.vehicles: 14},
     metric: mean_response_s, agent: HKDMP, is: lower, than: Random, paper: 22.1}
  - {text: Less energy at 14 devices than HDMP, study: devices, at: {traffic.vehicles: 14},
     metric: mean_energy_j, agent: HKDMP, is: lower, than: HDMP, paper: 1.1}
  - {text: Less energy at 14 devices than HKDMD, study: devices, at: {traffic.vehicles: 14},
     metric: mean_energy_j, agent: HKDMP, is: lower, than: HKDMD, paper: 13.2}
  - {text: Less energy at 14 devices than HKDP, study: devices, at: {traffic.vehicles: 14},
     metric: mean_energy_j, agent: HKDMP, is: lower, than: HKDP, paper: 5.3}
  - {text: Less energy at 14 devices than Random, study: devices, at: {traffic.vehicles: 14},
     metric: mean_energy_j, agent: HKDMP, is: lower, than: Random, paper: 39.8}
  - {text: Less imbalance at 14 devices than HDMP, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HDMP, paper: 18.7}
  - {text: Less imbalance at 14 devices than HKDMD, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HKDMD, paper: 46.7}
  - {text: Less imbalance at 14 devices than HKDP, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HKDP, paper: 64.0}
  - {text: Less imbalance at 14 devices than Random, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: Random, paper: 80.8}
  - {text: Less task cost at 14 devices than HDMP, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HDMP, paper: 1.2}
  - {text: Less task cost at 14 devices than HKDMD, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HKDMD, paper: 6.2}
  - {text: Less task cost at 14 devices than HKDP, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HKDP, paper: 12.5}
  - {text: Less task cost at 14 devices than Random, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: Random, paper: 25.6}
  # Figure 7
  - {text: Less moving at 4-5 MB than HDMP, study: size, at: {size: 4.5},
     metric: moving_cost, agent: HKDMP, is: lower, than: HDMP, paper: 14.1}
  - {text: Less moving at 4-5 MB than HKDMD, study: size, at: {size: 4.5},
     metric: moving_cost, agent: HKDMP, is: lower, than: HKDMD, paper: 44.7}
  - {text: Less moving at 4-5 MB than HKDP, study: size, at: {size: 4.5},
     metric: moving_cost, agent: HKDMP, is: lower, than: HKDP, paper: 59.1}
  - {text: Less moving at 4-5 MB than Random, study: size, at: {size: 4.5},
     metric: moving_cost, agent: HKDMP, is: lower, than: Random, paper: 82.5}
  # Figure 9
  - {text: Less delay with 2 servers than HDMP, study: servers, at: {placement.servers: 2},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HDMP, paper: 0.9}
  - {text: Less delay with 2 servers than HKDMD, study: servers, at: {placement.servers: 2},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HKDMD, paper: 6.3}
  - {text: Less delay with 2 servers than HKDP, study: servers, at: {placement.servers: 2},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HKDP, paper: 8.9}
  - {text: Less delay with 2 servers than Random, study: servers, at: {placement.servers: 2},
     metric: mean_response_s, agent: HKDMP, is: lower, than: Random, paper: 19.4}
  - {text: Delay falls with more servers, study: servers, metric: mean_response_s, agent: HKDMP, is: falling}
  # Our own checks
  - {text: Cheaper than untrained, study: main, metric: metrics.slot_cost, agent: HKDMP, is: lower, than: Untrained}
  - {text: Cheaper than K-means greedy, study: main, metric: metrics.slot_cost, agent: HKDMP, is: lower,
     than: K-means greedy}
  - {text: Within 5% of the optimum, study: main, metric: metrics.slot_cost, agent: HKDMP, is: within,
     than: Bound (slot cost only)}
  - {text: Within 5% of the optimum with externality, study: main, metric: metrics.slot_cost,
     agent: HKDMP with externality, is: within, than: Bound (slot cost only)}

quick:
  seeds: 2
  training: {seeds: 1, episodes: 20}
  studies:
    devices: {grid: {traffic.vehicles: {values: [6, 14]}}}
    size: null
    servers: null
    optimum: {grid: {traffic.vehicles: {values: [6, 10]}}}
    rate: null
    city: null
