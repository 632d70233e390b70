server_sources = files(
  'framing.cc',
  'listener.cc',
  'peer.cc',
  'responder.cc',
  'router.cc',
  'socket.cc',
  'tls.cc',
)
