"""The release on a real node: a kubelet, containerd and kube-proxy in an emulated machine."""
