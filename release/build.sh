#!/usr/bin/env bash
# Builds the release into dist/: an archive for each target, a .deb for each Linux one, and checksums.
#
#   release/build.sh VERSION [OS/ARCH]...
set -euo pipefail
cd "$(dirname "$0")/.."

VERSION=${1:?usage: release/build.sh VERSION [OS/ARCH]...}
VERSION=${VERSION#v}
shift
targets=("$@")
[ $# -gt 0 ] || targets=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64)

root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
export CGO_ENABLED=0 VERSION
rm -rf dist
mkdir dist

build() {
	go build -trimpath -ldflags "-s -w -X $(go list -m)/internal/cli.version=$VERSION" -o "$1/" ./cmd/...
}

# The commands print their own man pages and completions, so a build for this machine comes first.
build "$work/host"
share=$work/share
mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d,doc/xsort}
for program in "$work"/host/*; do
	name=${program##*/}
	"$program" --man | gzip -9n >"$share/man/man1/$name.1.gz"
	"$program" --completion bash >"$share/bash-completion/completions/$name"
	"$program" --completion zsh >"$share/zsh/vendor-completions/_$name"
	"$program" --completion fish >"$share/fish/vendor_completions.d/$name.fish"
done
mkdir "$share/doc/xsort/spark"
cp -R README.md docs "$share/doc/xsort/"
cp spark/xsort_spark.py "$share/doc/xsort/spark/"

# The licences of Go and of the modules that are linked in ask to travel with the binaries.
{
	cat LICENSE
	{
		echo "Go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u
	} | while read -r module dir; do
		printf '\n==== %s ====\n\n' "$module"
		find "$dir" -maxdepth 1 -type f \( -iname '*licen[cs]e*' -o -iname 'copying*' \) -exec cat {} +
	done
} >"$share/doc/xsort/copyright"

for target in "${targets[@]}"; do
	os=${target%/*} arch=${target#*/}
	name=xsort-$VERSION-$os-$arch
	GOOS=$os GOARCH=$arch build "$work/$name/bin"
	cp -R "$share" "$work/$name/"
	tar -czf "dist/$name.tar.gz" -C "$work" --owner=0 --group=0 "$name"
	if [ "$os" = linux ]; then
		[ -x "$work/nfpm" ] || GOBIN=$work go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
		(cd "$work/$name" && GOARCH=$arch "$work/nfpm" package -f "$root/release/nfpm.yaml" -p deb -t "$root/dist/")
	fi
done
(cd dist && sha256sum -- * >"$work/SHA256SUMS" && mv "$work/SHA256SUMS" . && ls)
