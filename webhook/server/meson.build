server_sources = files(
  'crew.cc',
  'framing.cc',
  'listener.cc',
  'peer.cc',
  'responder.cc',
  'router.cc',
  'socket.cc',
  'tls.cc',
)
