#!/bin/bash
# Checks the last commit as users meet it: the release is reproducible, and the
# programs work outside the checkout, from an archive and from `go install`.
#
#   check-release.sh [SYSTEM_ARCH...]    the list must include linux_amd64
set -euo pipefail
module=$(go list -m) version=v0.0.1-check.$(git log -1 --format=%ct)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT

for copy in one another/place; do
	git clone -q . "$work/$copy"
	(cd "$work/$copy" && firmware/pack/release.sh "$version" dist "$@")
	umask 077 # the second build must not depend on it
done
cmp "$work/one/dist/SHA256SUMS" "$work/another/place/dist/SHA256SUMS"

use() { # a holdfast program
	cd "$(mktemp -d -p "$work")"
	"$1" --version | grep -F "$version"
	"$1" demo --out demo
	for model in strain-energy polarity-daily polarity-weekly; do "$1" inspect $model >/dev/null; done
	{ echo count; seq 100 5 500; } | "$1" predict polarity-daily | tail -n 1
	printf 'model = "strain-energy"\n[[source]]\nurl = "mqtt://localhost/grids"\n' >device.toml
	"$1" firmware build --config device.toml --arch armhf
}

echo "== from the archive, without Go"
tar -C "$work" -xf "$work"/one/dist/*_linux_amd64.tar.gz
unpacked=$work/holdfast_${version#v}_linux_amd64
"$unpacked/holdfastd" --version
(PATH=/usr/bin:/bin && use "$unpacked/holdfast")

echo "== from go install"
git -C "$work/one" tag "$version"
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$work/one.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
# A module cache of its own, filled from the usual one, keeps the trial tag out of that.
GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
export GOPROXY GOPRIVATE=$module GOSUMDB=off GOBIN=$work/bin GOMODCACHE=$work/modules
cd "$work"
go install -trimpath "$module/cmd/...@$version"
bin/holdfastd --version
use "$work/bin/holdfast"
