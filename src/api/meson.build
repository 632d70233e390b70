api_sources = files('hash.cc', 'json.cc', 'meta.cc', 'pod_shape.cc', 'quantity.cc', 'resources.cc', 'time.cc')
