service_sources = files('service.cc')
