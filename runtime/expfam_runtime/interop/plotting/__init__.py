"""Pictures of members and mixtures, over data."""
