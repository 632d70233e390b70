spark_sources = files(
  'allocation.cc',
  'conf.cc',
  'devices.cc',
  'findings.cc',
  'memory.cc',
  'near_miss.cc',
  'placement.cc',
  'pod_template.cc',
  'pods.cc',
  'probe.cc',
  'standalone.cc',
  'values.cc',
)
