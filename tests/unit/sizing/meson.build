sources = files(
  'application_test.cc',
  'cannot_run_test.cc',
  'cluster_test.cc',
  'explain_test.cc',
  'other_kinds_test.cc',
  'values_test.cc',
  'vectors_test.cc',
)
needs = [explain_dep]
