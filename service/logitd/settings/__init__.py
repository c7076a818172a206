"""Every setting, as a flag, a LOGITD_* variable and a key of a TOML file."""
