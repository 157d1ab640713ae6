"""From a YAML file to a `Card`. Start at `load`; `keys` defines the format."""
