#!/bin/bash
# Runs as root in a throwaway Debian, beside two packages and an update.
set -eu
trap 'echo "failed at line $LINENO"; journalctl -u holdfast --no-pager -n 30' ERR
records=/var/log/holdfast/records.jsonl

# answers waits until the newest record comes from the given version.
answers() {
	for _ in $(seq 120); do
		echo '{"a":10,"b":20}' >/dev/ttyS2
		sleep 0.5
		tail -n 1 $records 2>/dev/null | grep "\"prediction\":$((30 + $1)),.*\"version\":$1," && return
	done
	false
}

echo "== install"
apt-get install -qy ./1.deb
systemctl is-enabled holdfast
answers 1
[ "$(stat -c %U "/proc/$(systemctl show -P MainPID holdfast)")" = holdfast ]
[ "$(stat -c %U:%G:%a /etc/holdfast/holdfast.toml)" = root:holdfast:640 ]
systemd-analyze verify --recursive-errors=no holdfast.service
systemd-analyze security --threshold=30 holdfast.service >/tmp/security
tail -n 1 /tmp/security

echo "== upgrade"
sed -i '1i device = "edited"' /etc/holdfast/holdfast.toml
run=$(tail -n 1 $records | grep -o '"run":"[^"]*"')
dpkg -i 2.deb
answers 2
tail -n 1 $records | grep -q "\"device\":\"edited\".*$run"
[ "$(grep -c '"row":0,' $records)" = 1 ]

echo "== update and crash"
cp 3.onnx 3.onnx.minisig /var/lib/holdfast/inbox
until grep -qs '"good"' /var/lib/holdfast/updates/models/model/ledger.json; do answers 3; done
systemctl kill -s KILL holdfast
rm $records
answers 3

echo "== remove and purge"
dpkg --remove holdfast
[ "$(systemctl is-active holdfast)" = inactive ]
ls /etc/holdfast/holdfast.toml /var/lib/holdfast/checkpoint
dpkg --purge holdfast
[ -z "$(find /etc /usr/{bin,share/holdfast,lib/systemd,lib/udev} /var -xdev -name '*holdfast*' 2>/dev/null | tee /dev/stderr)" ]
