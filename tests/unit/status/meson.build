sources = files(
  'application_test.cc',
  'crd_test.cc',
  'hook_test.cc',
  'settings_test.cc',
  'tally_test.cc',
  'world.cc',
  'writer_test.cc',
)
needs = [hooks_dep]
