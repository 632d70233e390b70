telemetry_sources = files('log.cc', 'metrics.cc')
