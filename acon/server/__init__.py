"""One HTTP app between an agent and its model, configured as the gateway or as the proxy."""
