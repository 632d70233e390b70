sources = files('json_test.cc', 'quantity_test.cc', 'shared_text_test.cc')
needs = [api_dep]
