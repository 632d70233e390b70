sources = files('application_test.cc', 'cluster_test.cc', 'values_test.cc', 'vectors_test.cc')
needs = [plan_dep]
