#!/bin/bash
# Boots a throwaway amd64 Debian under systemd, runs FOLDER/run.sh in it as
# root, prints its output and fails if it does.
#
#   debian.sh FOLDER [QEMU_ARGUMENT...]
#
# Needs debootstrap, e2fsprogs and qemu-system-x86. The first run must be
# root's, and keeps the system in CACHE (~/.cache/holdfast).
set -euo pipefail
PATH=$PATH:/usr/sbin

folder=$1
shift
cache=${CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/holdfast}
root=$cache/debian

if [ ! -d "$root" ]; then
	rm -rf --one-file-system "$root.partial"
	mkdir -p "$cache"
	unshare --mount debootstrap --variant=minbase --include=systemd-sysv,udev,linux-image-amd64 \
		bookworm "$root.partial" >&2
	mv "$root.partial" "$root"
fi
if [ ! -f "$root.img" ]; then
	rm -rf "$root/var/lib/apt/lists" # reading them is slow under emulation
	mke2fs -q -F -t ext4 -d "$root" "$root.img.partial" 2G >&2
	mv "$root.img.partial" "$root.img"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/disk"
cp -r "$folder/." "$work/disk"
cat >"$work/disk/start" <<'END'
cd /mnt
{ bash run.sh; echo "exit status $?"; } </dev/null 2>&1 | cat >/dev/ttyS0
reboot -f
END
mke2fs -q -t ext4 -d "$work/disk" "$work/disk.img" 256M >&2

start='systemd.run="/bin/sh -c '\''mount /dev/vdb /mnt; sh /mnt/start'\''"'
timeout "${TIMEOUT:-1500}" qemu-system-x86_64 -m 1024 -nic none -display none -no-reboot -serial stdio \
	-drive "file=$root.img,format=raw,if=virtio,snapshot=on" -drive "file=$work/disk.img,format=raw,if=virtio" \
	-kernel "$root/vmlinuz" -initrd "$root/initrd.img" \
	-append "root=/dev/vda rw console=ttyS0 quiet loglevel=1 panic=-1 no_timer_check systemd.show_status=no systemd.mask=getty.target systemd.mask=timers.target
		systemd.unit=multi-user.target systemd.wants=kernel-command-line.service $start" "$@" </dev/null |
	sed -u 's/\r$//' | tee "$work/console"
grep -q 'exit status 0$' "$work/console"
