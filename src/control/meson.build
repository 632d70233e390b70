control_sources = files(
  'cached_job.cc',
  'catalog_watch.cc',
  'controller.cc',
  'job_reconciler.cc',
  'ledger_metrics.cc',
  'lookups.cc',
  'notes.cc',
  'own_writes.cc',
  'settings_watch.cc',
  'shared_view.cc',
  'workload_json.cc',
  'write.cc',
)
