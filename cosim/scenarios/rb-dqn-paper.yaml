description: RB-DQN's setting, with one access point whose time slots five sensors and cameras share
map: null
steps: 10
shipped_weights: paper
agents: {rb-dqn: {}}
traffic: {mobility: random_direction, vehicles: 0, pedestrians: 0, area_m: [100, 100]}
sites: {grid: {columns: 1, rows: 1, spacing_m: 100}}
field: {per_rsu: 5}
radio: {update_interval_s: null}
workload: {timing: slotted, types: {}}
# The paper's table of parameters is lost. These were fixed from the rules alone, before any training: the two
# cameras together ask for the paper's 1487 slots a second, and a burst outlasts a control packet's deadline, since
# otherwise there is nothing to backtrack.
slots:
  loss: 0.05
  radio_loss: false
  retries: 2
  delay_weight: 0.5
  streams:
    control: {period_slots: 10, deadline_slots: 4, probability: 0.5}
    camera: {kind: media, period_slots: 30, deadline_slots: 20, burst_slots: 6, probability: 0.95}
    status: {period_slots: 20, deadline_slots: 6, probability: 0.5}
