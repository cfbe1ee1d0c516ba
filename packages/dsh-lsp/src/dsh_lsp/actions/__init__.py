"""Turn a query into requests to a server, and its replies into a checked answer."""
