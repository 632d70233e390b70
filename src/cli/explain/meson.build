explain_sources = files(
  'command.cc',
  'explain.cc',
  'inventory.cc',
  'placement_text.cc',
  'queues.cc',
  'report.cc',
  'schema.cc',
)
