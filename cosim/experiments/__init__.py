"""Many runs, with intervals, figures and claims: `compare`, `sweep` and `reproduce`.

A sweep passes through `reading`, `running`, `analysis` and `publishing`, each of which imports only those before it.
`sweeping` leads it through them.
"""
