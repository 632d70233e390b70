server_sources = files(
  'connection.cc',
  'framing.cc',
  'listener.cc',
  'router.cc',
  'socket.cc',
  'tls.cc',
  'workers.cc',
)
