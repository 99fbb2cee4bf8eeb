"""Model back ends, behind the protocol that the pipeline uses."""
