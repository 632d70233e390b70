status_control_sources = files()
