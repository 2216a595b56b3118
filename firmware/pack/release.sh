#!/bin/bash
# Builds the release archives and their checksums. One commit and one Go
# version give the same bytes on any machine.
#
#   release.sh VERSION OUT [SYSTEM_ARCH...]
#
# Run it from the root of the checkout. Needs GNU tar, gzip and zip.
set -euo pipefail
export LC_ALL=C TZ=UTC CGO_ENABLED=0 GOFLAGS='' GOWORK=off GOAMD64=v1 GOARM64=v8.0 GOARM=6
umask 022

version=$1 out=$(realpath -m "$2")
shift 2
[ $# -gt 0 ] || set -- linux_amd64 linux_arm64 linux_armhf darwin_amd64 darwin_arm64 windows_amd64
date=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() { # program, system, architecture, file
	GOOS=$2 GOARCH=${3/armhf/arm} go build -trimpath -buildvcs=false -o "$4" \
		-ldflags "-s -w -X $(go list -m)/internal/version.release=$version" "./cmd/$1"
}

# The programs contain Go and other modules, whose licences ask to travel with them.
licences() { # system, architecture, program
	{
		echo "go $(go env GOROOT)"
		GOOS=$1 GOARCH=${2/armhf/arm} go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' "./cmd/$3"
	} | sort -u | while read -r module folder; do
		find "$folder" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' \
			-exec install -D -m 644 -t "$work/$name/licenses/$module" {} +
	done
}

# Every archive carries the three agents, so that packaging needs no Go.
for arch in amd64 arm64 armhf; do
	build holdfastd linux $arch "$work/agents/holdfastd-$arch"
done

mkdir -p "$out"
archives=()
for target; do
	system=${target%_*} arch=${target#*_} name=holdfast_${version#v}_$target
	mkdir "$work/$name"
	cp -r "$work/agents" "$work/$name"
	git ls-files -z LICENSE README.md docs examples | xargs -0 cp --parents -t "$work/$name"
	build holdfast "$system" "$arch" "$work/$name/"
	licences "$system" "$arch" holdfast
	licences linux arm64 holdfastd
	[ "$system" != linux ] || ln -f "$work/$name/agents/holdfastd-$arch" "$work/$name/holdfastd"
	chmod -R u=rwX,go=rX "$work/$name"
	find "$work/$name" -exec touch -d "@$date" {} +
	if [ "$system" = windows ]; then
		archives+=("$name.zip")
		(cd "$work" && find "$name" | sort | zip -qX -@ "$name.zip" && mv "$name.zip" "$out")
	else
		archives+=("$name.tar.gz")
		tar -C "$work" --format=ustar --sort=name --owner=0 --group=0 --numeric-owner -c "$name" |
			gzip -n >"$out/$name.tar.gz"
	fi
done
cd "$out"
sha256sum "${archives[@]}" | tee SHA256SUMS
