"""Many runs, with intervals, figures and claims: `compare`, `sweep` and `reproduce`."""
