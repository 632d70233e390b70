status_control_sources = files('executor_status.cc', 'writer.cc')
