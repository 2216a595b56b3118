#!/bin/bash
# Boots an emulated 64-bit ARM machine on Debian's kernel, runs one command in
# it, prints the console and fails if the command does.
#
#   boot.sh virt|raspi3b ROOT COMMAND [QEMU_ARGUMENT...]
#
# ROOT is a folder of files for the machine's root, which lives in memory. It
# gains BusyBox, /proc, /sys, /dev and a loopback network. COMMAND is run by sh.
#
#   MODULES   kernel modules to load first, such as "uhid hid-sensor-accel-3d"
#   TIMEOUT   seconds before the machine is stopped (300)
#   CACHE     where the kernel is kept between runs (~/.cache/holdfast/arm64)
#
# Needs a Debian host with qemu-system-arm, cpio and kmod, but not root.
set -euo pipefail
PATH=$PATH:/usr/sbin

machine=$1 root=$2 command=$3
shift 3
cache=${CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/holdfast/arm64}
modules=${MODULES:-}

# fetch unpacks the arm64 kernel and BusyBox from the host's own Debian mirror,
# with package lists of its own so that the host's stay as they are.
fetch() {
	local apt=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
		-o "Dir::Cache=$cache" -o "Dir::State::lists=$cache/lists" -o Debug::NoLocking=true
		-o "APT::Sandbox::User=$(id -un)") kernel
	if [ -f /etc/apt/sources.list.d/debian.sources ]; then
		apt+=(-o Dir::Etc::sourcelist=/etc/apt/sources.list.d/debian.sources -o Dir::Etc::sourceparts=-)
	fi
	rm -rf "$cache/partial"
	mkdir -p "$cache/lists/partial" "$cache/partial"
	cd "$cache/partial"
	apt-get "${apt[@]}" update
	kernel=$(apt-cache "${apt[@]:1}" depends linux-image-arm64 | awk '/Depends/ { print $2; exit }')
	apt-get "${apt[@]}" download "$kernel" busybox-static
	for package in *.deb; do dpkg-deb -x "$package" .; done
	rm ./*.deb
	[ -d lib/modules ] || ln -s usr/lib lib
	depmod -b . "$(ls lib/modules)"
	mv "$cache/partial" "$cache/system"
}

mkdir -p "$cache"
(flock 9 && { [ -d "$cache/system" ] || fetch; }) 9>"$cache/lock" >&2
system=$cache/system

case $machine in
virt) board=(-M virt -cpu cortex-a72 -m 512) ;;
raspi3b)
	board=(-M raspi3b -dtb "$(find "$system/" -name bcm2837-rpi-3-b.dtb -print -quit)")
	modules="bcm2835_wdt $modules" # this board restarts through its watchdog
	;;
*) echo "unknown machine $machine: use virt or raspi3b" >&2 && exit 2 ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/root/{bin,dev,modules,proc,sys,tmp}
cp -a "$root/." "$work/root"
cp "$(find "$system/" -type f -path '*/bin/busybox' -print -quit)" "$work/root/bin"
printf '%s\n' "$command" >"$work/root/command"
# shellcheck disable=SC2086 # one word for each module
[ -z "$modules" ] || modprobe -d "$system" -S "$(ls "$system/lib/modules")" --show-depends -a $modules |
	awk '$1 == "insmod" && !seen[$2]++ { printf "%03d %s\n", NR, $2 }' |
	while read -r order file; do cp "$file" "$work/root/modules/$order-${file##*/}"; done
cat >"$work/root/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ip link set lo up
for module in /modules/*; do [ ! -f "$module" ] || insmod "$module"; done
sh /command
echo "exit status $?"
reboot -f
END
chmod 755 "$work/root" "$work/root/init"
(cd "$work/root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"

timeout "${TIMEOUT:-300}" qemu-system-aarch64 "${board[@]}" -nic none -nographic -no-reboot \
	-kernel "$system"/boot/vmlinuz-* -initrd "$work/initrd" \
	-append 'console=ttyAMA0 quiet loglevel=1 panic=-1' "$@" </dev/null |
	sed -u 's/\r$//' | tee "$work/console"
grep -q 'exit status 0$' "$work/console"
