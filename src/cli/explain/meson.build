explain_sources = files(
  'command.cc',
  'documents.cc',
  'explain.cc',
  'inventory.cc',
  'placement_text.cc',
  'queue_fit.cc',
  'report.cc',
  'schema.cc',
  'tree.cc',
)
# kubectl's YAML parser is a port of libyaml, so the two accept and refuse the same files.
needs += dependency('yaml-0.1', static: true, include_type: 'system')
