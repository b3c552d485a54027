std = "lua54"
read_globals = { "weir" }
max_line_length = 120
-- A callback takes what its signature gives it.
unused_args = false
