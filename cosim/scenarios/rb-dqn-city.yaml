description: Roadside sensors and cameras in Helsinki share time slots, and their data is processed at the edge
extends: city
steps: 60
agents: {greedy: {}, rb-dqn: {}}
field: {per_rsu: [5, 0], radius_m: 30}  # further out, losses that no schedule can avoid make up most of LTT
# The streams of rb-dqn-paper. Here their packets follow the traffic nearby, and their losses the radio.
slots:
  streams:
    hazard:
      period_slots: 10
      deadline_slots: 4
      probability: 0.1
      busy_probability: 0.9
      task: {cycles_per_bit: 10, deadline_s: 0.5, priority: 1}
    camera:
      kind: media
      period_slots: 30
      deadline_slots: 20
      burst_slots: 6
      probability: 0.5
      busy_probability: 1
      task: {cycles_per_bit: 30, deadline_s: 1}
    counter:
      period_slots: 20
      deadline_slots: 6
      probability: 0.1
      busy_probability: 0.9
      task: {cycles_per_bit: 10, deadline_s: 1}
