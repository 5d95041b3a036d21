description: Your own models, DAG and task trace on top of the starter scenario
extends: starter
reward: own_models.py:minus_energy
metrics: {busiest_server: own_models.py:busiest_server}
radio: {path_loss: own_models.py:rainy_path_loss}
workload:
  function: own_models.py:tasks_when_fast
  trace: tasks.csv
  types:
    navigation: {rate_hz: 0.5, deadline_s: 1, dag: {file: navigation_dag.yaml}}
