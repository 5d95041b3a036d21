"""The tasks of a scenario: from its types, and from the files and functions of its user."""
