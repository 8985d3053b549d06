"""Tables, migrations and queries. Each query takes the connection of its caller's transaction."""
