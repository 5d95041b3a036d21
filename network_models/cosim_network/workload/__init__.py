"""Where tasks come from: arrival processes, task types and the DAGs of applications."""
