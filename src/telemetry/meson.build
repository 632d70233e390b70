telemetry_sources = files()
