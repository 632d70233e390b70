sources = files('json_test.cc', 'quantity_test.cc')
needs = [api_dep]
