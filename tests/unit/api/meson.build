sources = files('json_test.cc')
needs = [api_dep]
