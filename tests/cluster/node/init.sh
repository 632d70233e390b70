#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest.
set -ex
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/node/bin:/busybox
/bin/busybox mkdir -p /busybox /proc /sys /run /tmp /var/log
/bin/busybox --install -s /busybox
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs run /run
ln -s /proc/self/fd/0 /dev/stdin
ln -s nvme0n1 /dev/root
mkdir -p /dev/pts /dev/shm
mount -t devpts pts /dev/pts
mount --make-rshared /
echo /busybox/modprobe >/proc/sys/kernel/modprobe
modprobe -a virtio_pci virtio_net overlay veth nf_conntrack

hostname node
echo '127.0.0.1 localhost' >/etc/hosts
head -c 16 /dev/urandom | md5sum | cut -c1-32 >/etc/machine-id
touch /etc/resolv.conf
ip link set lo up
ip address add 10.99.0.2/24 dev eth0
ip link set eth0 up
ip route add default via 10.99.0.1
echo 1 >/proc/sys/net/ipv4/ip_forward

containerd --config /node/containerd.toml --log-level warn &
until ctr version; do sleep 1; done
for archive in /node/images/*.tar; do
  ctr --namespace k8s.io images import --base-name "localhost/$(basename "$archive" .tar)" "$archive"
done
kube-proxy --kubeconfig /node/kubeconfig --proxy-mode nftables --conntrack-max-per-core 0 &
kubelet --kubeconfig /node/kubeconfig --config /node/kubelet.yaml --node-ip 10.99.0.2 --node-labels pool=real
