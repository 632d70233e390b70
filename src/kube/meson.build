kube_sources = files()
