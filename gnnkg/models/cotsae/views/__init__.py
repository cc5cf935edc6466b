"""The views that COTSAE co-trains. Each embeds every entity of both graphs."""
