#!/bin/bash
# Builds the kernel's simulated GPIO chip, which Debian leaves out, as a module
# for the kernel that boot.sh runs. Prints the module's path.
#
# Needs gcc-aarch64-linux-gnu and libelf1, and one earlier run of boot.sh.
set -euo pipefail

cache=${CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/holdfast/arm64}
release=$(ls "$cache/system/lib/modules")
series=$(cut -d. -f1,2 <<<"$release")
module=$cache/gpio-sim-$release.ko

build() {
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	cd "$work"
	local apt=(-qq -o "APT::Sandbox::User=$(id -un)")
	apt-get "${apt[@]}" -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::Cache=$cache" -o "Dir::State::lists=$cache/lists" \
		download "linux-headers-$release" "linux-headers-${release%-arm64}-common" "linux-source-$series"
	apt-get "${apt[@]}" download "linux-kbuild-$series" # its tools run on the host
	for package in *.deb; do dpkg-deb -x "$package" .; done
	mkdir module
	tar -C module -xf usr/src/linux-source-*.tar.xz --wildcards --occurrence --transform 's,.*/,,' \
		'*/drivers/gpio/gpio-sim.c' '*/drivers/gpio/gpiolib.h' '*/kernel/irq/irq_sim.c'
	# Simulated interrupts are left out too, and a module may not call irq_to_desc.
	sed -i 's/handle_simple_irq(irq_to_desc(irqnum))/generic_handle_irq(irqnum)/' module/irq_sim.c
	printf 'obj-m := gpio_sim.o\ngpio_sim-y := gpio-sim.o irq_sim.o\n' >module/Kbuild
	make -s -C "usr/src/linux-headers-$release" -f "$work/usr/src/linux-headers-${release%-arm64}-common/Makefile" \
		ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- CC=aarch64-linux-gnu-gcc M="$work/module" CONFIG_DEBUG_INFO_BTF_MODULES= modules
	cp module/gpio_sim.ko "$module"
}

[ -f "$module" ] || build >&2
echo "$module"
