"""All that speaks HTTP: the server, its routes, the live page, and two clients."""
