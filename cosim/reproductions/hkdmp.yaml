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
  # An actor that sees the crowd must meet one, or it does not learn when to keep a task on its device.
  Plus trained in crowds: {use: hkdmp-plus, training: {set: {traffic.vehicles: 400}}}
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
  main:
    agents: [HKDMP, HDMP, HKDMD, HKDP, Random, Untrained, HKDMP-plus, Plus without savings, Plus without externality,
             Plus without externality or crowding, Static, K-means greedy, K-means forecast, Selfish forecast,
             Exhaustive per slot, Bound (slot cost only)]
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
  price:
    agents: [HKDMP-plus, Plus without savings, K-means forecast]
    grid:
      placement.cost_per_m: {values: [2e-5, 2e-3], label: Price of moving a metre, log: true}
  city:  # which the paper does not have, so the length of training is ours
    scenario: hkdmp-city
    seeds: [2, 3, 4, 5, 6]  # settings were chosen on seeds 0 and 1
    agents: [HKDMP, Plus trained in crowds, Random, Static, K-means greedy, K-means forecast]
    training:
      episodes: 60
      traffic_seeds: 4
      set: {steps: 60, decision_interval_s: 0.1, agents.HKDMP.epochs: 2}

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

claims:
  # Figures 3 and 4
  - {text: 0.0005 is the best learning rate, study: main, not_testable: The rates that it was compared with are lost}
  - {text: Converges sooner than HDMP, study: main, metric: convergence_episode.total_reward, agent: HKDMP,
     is: lower, than: HDMP,
     not_testable: &open "It rests on our action for HDMP and our settings for MADDPG, which the paper leaves open"}
  - {text: HKDMD converges soonest, study: main, metric: convergence_episode.total_reward, agent: HKDMD,
     is: lowest, than: [HKDMP, HDMP, HKDP],
     not_testable: *open}
  - {text: Ends with more reward than HKDMD and HKDP, study: main, metric: total_reward, agent: HKDMP,
     is: highest, than: [HKDMD, HKDP]}
  - {text: HDMP ends with about the same reward, study: main, metric: total_reward, agent: HDMP,
     is: within, than: HKDMP}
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
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HKDMD, paper: 46.7,
     not_testable: &lead "We find no difference, and the size of the lead rests on lost parameters"}
  - {text: Less imbalance at 14 devices than HKDP, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HKDP, paper: 64.0,
     not_testable: *lead}
  - {text: Less imbalance at 14 devices than Random, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: Random, paper: 80.8,
     not_testable: *lead}
  - {text: Less task cost at 14 devices than HDMP, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HDMP, paper: 1.2}
  - {text: Less task cost at 14 devices than HKDMD, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HKDMD, paper: 6.2}
  - {text: Less task cost at 14 devices than HKDP, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HKDP, paper: 12.5,
     not_testable: *lead}
  - {text: Less task cost at 14 devices than Random, study: devices, at: {traffic.vehicles: 14},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: Random, paper: 25.6}
  - {text: Random moves most, study: devices, metric: moving_cost, agent: Random, is: highest,
     than: [HKDMP, HDMP, HKDMD, HKDP]}
  - {text: Delay rises with more devices, study: devices, metric: mean_response_s, agent: HKDMP, is: rising}
  - {text: Energy rises with more devices, study: devices, metric: mean_energy_j, agent: HKDMP, is: rising}
  - {text: Imbalance rises with more devices, study: devices, metric: metrics.task_imbalance,
     agent: HKDMP, is: rising}
  - {text: Task cost rises with more devices, study: devices, metric: metrics.task_cost, agent: HKDMP, is: rising}
  # Figures 7 and 8
  - {text: Less delay at 4-5 MB than HDMP, study: size, at: {size: 4.5},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HDMP, paper: 0.1,
     not_testable: &size "It needs networks that are trained at that size, and ours were trained at 2 to 3 MB"}
  - {text: Less delay at 4-5 MB than HKDMD, study: size, at: {size: 4.5},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HKDMD, paper: 2.9,
     not_testable: *size}
  - {text: Less delay at 4-5 MB than HKDP, study: size, at: {size: 4.5},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HKDP, paper: 5.2,
     not_testable: *size}
  - {text: Less delay at 4-5 MB than Random, study: size, at: {size: 4.5},
     metric: mean_response_s, agent: HKDMP, is: lower, than: Random, paper: 11.5,
     not_testable: *size}
  - {text: Less energy at 4-5 MB than HDMP, study: size, at: {size: 4.5},
     metric: mean_energy_j, agent: HKDMP, is: lower, than: HDMP, paper: 0.1,
     not_testable: *size}
  - {text: Less energy at 4-5 MB than HKDMD, study: size, at: {size: 4.5},
     metric: mean_energy_j, agent: HKDMP, is: lower, than: HKDMD, paper: 9.3,
     not_testable: *size}
  - {text: Less energy at 4-5 MB than HKDP, study: size, at: {size: 4.5},
     metric: mean_energy_j, agent: HKDMP, is: lower, than: HKDP, paper: 15.3,
     not_testable: *size}
  - {text: Less energy at 4-5 MB than Random, study: size, at: {size: 4.5},
     metric: mean_energy_j, agent: HKDMP, is: lower, than: Random, paper: 20.8,
     not_testable: *size}
  - {text: Less imbalance at 4-5 MB than HDMP, study: size, at: {size: 4.5},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HDMP, paper: 12.1,
     not_testable: *size}
  - {text: Less imbalance at 4-5 MB than HKDMD, study: size, at: {size: 4.5},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HKDMD, paper: 46.6,
     not_testable: *size}
  - {text: Less imbalance at 4-5 MB than HKDP, study: size, at: {size: 4.5},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HKDP, paper: 66.1,
     not_testable: *size}
  - {text: Less imbalance at 4-5 MB than Random, study: size, at: {size: 4.5},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: Random, paper: 88.8,
     not_testable: *size}
  - {text: Less task cost at 4-5 MB than HDMP, study: size, at: {size: 4.5},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HDMP, paper: 1.8,
     not_testable: *size}
  - {text: Less task cost at 4-5 MB than HKDMD, study: size, at: {size: 4.5},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HKDMD, paper: 7.0,
     not_testable: *size}
  - {text: Less task cost at 4-5 MB than HKDP, study: size, at: {size: 4.5},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HKDP, paper: 8.8,
     not_testable: *size}
  - {text: Less task cost at 4-5 MB than Random, study: size, at: {size: 4.5},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: Random, paper: 14.4,
     not_testable: *size}
  - {text: Delay rises with larger tasks, study: size, metric: mean_response_s, agent: HKDMP, is: rising}
  - {text: Energy rises with larger tasks, study: size, metric: mean_energy_j, agent: HKDMP, is: rising}
  - {text: Task cost rises with larger tasks, study: size, metric: metrics.task_cost, agent: HKDMP, is: rising}
  - {text: Random's imbalance does not depend on the size, study: size, metric: metrics.task_imbalance,
     agent: Random, is: flat, not_testable: Random's large tasks outlast the slot that we chose}
  - {text: Balance improves with larger tasks, study: size, metric: metrics.task_imbalance, agent: HKDMP, is: falling,
     not_testable: *size}
  - {text: All cost about the same at 0-1 MB, study: size,
     not_testable: The paper gives no measure of "about the same" for a figure that is lost}
  - {text: Moving rises with larger tasks, study: size, metric: moving_cost,
     agent: HKDMP, is: rising, not_testable: &price
       How often a move pays rests on the lost price of moving and its lost weight}
  - {text: Less moving at 4-5 MB than HDMP, study: size, at: {size: 4.5},
     metric: moving_cost, agent: HKDMP, is: lower, than: HDMP, paper: 14.1, not_testable: *price}
  - {text: Less moving at 4-5 MB than HKDMD, study: size, at: {size: 4.5},
     metric: moving_cost, agent: HKDMP, is: lower, than: HKDMD, paper: 44.7, not_testable: *price}
  - {text: Less moving at 4-5 MB than HKDP, study: size, at: {size: 4.5},
     metric: moving_cost, agent: HKDMP, is: lower, than: HKDP, paper: 59.1, not_testable: *price}
  - {text: Less moving at 4-5 MB than Random, study: size, at: {size: 4.5},
     metric: moving_cost, agent: HKDMP, is: lower, than: Random, paper: 82.5, not_testable: *price}
  # Figures 9 and 10
  - {text: Delay falls with more servers, study: servers, metric: mean_response_s,
     agent: HKDMP, is: falling, not_testable: &servers
       The paper's networks are built for one number of servers and ours were trained for 3}
  - {text: Energy falls with more servers, study: servers, metric: mean_energy_j,
     agent: HKDMP, is: falling, not_testable: *servers}
  - {text: Task cost falls with more servers, study: servers, metric: metrics.task_cost,
     agent: HKDMP, is: falling, not_testable: *servers}
  - {text: Moving rises with more servers, study: servers, metric: moving_cost,
     agent: HKDMP, is: rising, not_testable: *servers}
  - {text: Imbalance rises with more servers, study: servers, metric: metrics.task_imbalance,
     agent: HKDMP, is: rising, not_testable: *servers}
  - {text: Less delay with 2 servers than HDMP, study: servers, at: {placement.servers: 2},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HDMP, paper: 0.9, not_testable: *servers}
  - {text: Less delay with 2 servers than HKDMD, study: servers, at: {placement.servers: 2},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HKDMD, paper: 6.3, not_testable: *servers}
  - {text: Less delay with 2 servers than HKDP, study: servers, at: {placement.servers: 2},
     metric: mean_response_s, agent: HKDMP, is: lower, than: HKDP, paper: 8.9, not_testable: *servers}
  - {text: Less delay with 2 servers than Random, study: servers, at: {placement.servers: 2},
     metric: mean_response_s, agent: HKDMP, is: lower, than: Random, paper: 19.4, not_testable: *servers}
  - {text: Less task cost with 2 servers than HDMP, study: servers, at: {placement.servers: 2},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HDMP, paper: 0.8, not_testable: *servers}
  - {text: Less task cost with 2 servers than HKDMD, study: servers, at: {placement.servers: 2},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HKDMD, paper: 2.6, not_testable: *servers}
  - {text: Less task cost with 2 servers than HKDP, study: servers, at: {placement.servers: 2},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: HKDP, paper: 6.1, not_testable: *servers}
  - {text: Less task cost with 2 servers than Random, study: servers, at: {placement.servers: 2},
     metric: metrics.task_cost, agent: HKDMP, is: lower, than: Random, paper: 16.7, not_testable: *servers}
  - {text: Less imbalance with 5 servers than HDMP, study: servers, at: {placement.servers: 5},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HDMP, paper: 5.2, not_testable: *servers}
  - {text: Less imbalance with 5 servers than HKDMD, study: servers, at: {placement.servers: 5},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HKDMD, paper: 15.7, not_testable: *servers}
  - {text: Less imbalance with 5 servers than HKDP, study: servers, at: {placement.servers: 5},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: HKDP, paper: 21.3, not_testable: *servers}
  - {text: Less imbalance with 5 servers than Random, study: servers, at: {placement.servers: 5},
     metric: metrics.task_imbalance, agent: HKDMP, is: lower, than: Random, paper: 44.1, not_testable: *servers}
  # Our own checks
  - {text: HKDMP is cheaper than untrained, by: us, study: main, metric: metrics.slot_cost,
     agent: HKDMP, is: lower, than: Untrained}
  - {text: HKDMP is cheaper than following the forecast, by: us, study: main, metric: metrics.slot_cost,
     agent: HKDMP, is: lower, than: K-means forecast}
  - {text: Plus is cheaper than HKDMP, by: us, study: main, metric: metrics.slot_cost,
     agent: HKDMP-plus, is: lower, than: HKDMP}
  - {text: Estimated savings help, by: us, study: main, metric: metrics.slot_cost,
     agent: HKDMP-plus, is: lower, than: Plus without savings}
  - {text: Estimated savings help at other prices of moving, by: us, study: price, metric: metrics.slot_cost,
     agent: HKDMP-plus, is: lower, than: Plus without savings}
  - {text: The externality helps, by: us, study: main, metric: metrics.slot_cost,
     agent: HKDMP-plus, is: lower, than: Plus without externality}
  - {text: The forecast of the crowd helps, by: us, study: main, metric: metrics.slot_cost,
     agent: Plus without externality, is: lower, than: Plus without externality or crowding}
  - {text: Estimates help without a forecast, by: us, study: main, metric: metrics.slot_cost,
     agent: Plus without externality or crowding, is: lower, than: HKDMP}
  - {text: Plus is cheaper than following its forecast, by: us, study: main, metric: metrics.slot_cost,
     agent: HKDMP-plus, is: lower, than: K-means forecast}
  - {text: Plus is cheaper than HKDMP in the city, by: us, study: city, metric: metrics.slot_cost,
     agent: Plus trained in crowds, is: lower, than: HKDMP}
  - {text: Plus is cheaper than following its forecast in the city, by: us, study: city, metric: metrics.slot_cost,
     agent: Plus trained in crowds, is: lower, than: K-means forecast}

quick:
  seeds: 2
  training: {seeds: 1, episodes: 10}
  studies:
    main: {agents: [HKDMP, HDMP, HKDMD, HKDP, Random, Untrained, HKDMP-plus, K-means forecast]}
    devices: {grid: {traffic.vehicles: {values: [6, 14]}}}
    size: null
    servers: null
    price: null
    city: null
