#!/usr/bin/env bash
# Builds the release into dist/, or into $DIST: an archive for each target, a .deb for each Linux one, and checksums.
# The same commit and the same version of Go give the same bytes. It needs git, GNU tar and dpkg-deb.
#
#   release/build.sh VERSION [OS/ARCH]...
set -euo pipefail
shopt -s inherit_errexit
dist=$(realpath -m "${DIST:-$(dirname "$0")/../dist}")
cd "$(dirname "$0")/.."

version=${1:?usage: release/build.sh VERSION [OS/ARCH]...}
version=${version#v}
shift
targets=("$@")
[ $# -gt 0 ] || targets=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64)

# Nothing of the builder's settings or clock may reach the files.
umask 022
export LC_ALL=C TZ=UTC CGO_ENABLED=0 GOFLAGS='-trimpath -buildvcs=false' GOAMD64=v1 GOARM64=v8.0
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
maintainer=$(git log -1 --format='%cn <%ce>')

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() {
	go build -ldflags "-s -w -X $(go list -m)/internal/cli.version=$version" -o "$1/" ./cmd/...
}

# The commands print their own man pages and completions.
add_help() {
	local share=$1 program name
	build "$work/host"
	mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
	for program in "$work"/host/*; do
		name=${program##*/}
		"$program" --man | gzip -9n >"$share/man/man1/$name.1.gz"
		"$program" --completion bash >"$share/bash-completion/completions/$name"
		"$program" --completion zsh >"$share/zsh/site-functions/_$name"
		"$program" --completion fish >"$share/fish/vendor_completions.d/$name.fish"
	done
}

# The manual comes with every file that it links to or runs an example on, at the same relative path.
add_manual() {
	local file
	git ls-files README.md CHANGELOG.md LICENSE docs testdata 'bench/*.md' 'bench/*.png' spark/{xsort_spark,baseline}.py |
		while read -r file; do install -D -m 644 "$file" "$1/$file"; done
}

# Lists the folders whose licence covers linked code. A package may have one of its own, or one in any folder up to its module's.
licensed_folders() {
	local target module root dir
	for target in "${targets[@]}"; do
		GOOS=${target%/*} GOARCH=${target#*/} go list -deps \
			-f '{{if .Standard}}Go|{{.Root}}|{{.Dir}}{{else if not .Module.Main}}{{.Module.Path}}|{{.Module.Dir}}|{{.Dir}}{{end}}' ./cmd/...
	done | sort -u | while IFS='|' read -r module root dir; do
		for (( ; ${#dir} >= ${#root}; )); do
			echo "$module${dir#"$root"}|$dir"
			dir=${dir%/*}
		done
	done | sort -u
}

print_licences() {
	local name dir file
	cat LICENSE
	licensed_folders | while IFS='|' read -r name dir; do
		find "$dir/" -maxdepth 1 -type f -regextype posix-extended -iregex '.*/((un)?licen[cs]e|copying|notice|patents)([.-](md|txt|[^.]*))?' | sort |
			while read -r file; do
				printf '\n==== %s: %s ====\n\n' "$name" "${file##*/}"
				cat "$file"
			done
	done
}

make_archive() {
	tar -c -C "$work" --sort=name --format=gnu --mtime="@$SOURCE_DATE_EPOCH" --owner=0 --group=0 --numeric-owner "$1" |
		gzip -n >"$dist/$1.tar.gz"
}

make_deb() {
	local files=$1 arch=$2 root=$work/deb-$2 deb_version=${version//-/\~} # so that 1.0-rc1 comes before 1.0
	mkdir -p "$root/DEBIAN"
	cp -R "$files" "$root/usr"
	mv "$root"/usr/share/zsh/{site-functions,vendor-completions} # zsh looks for the first under /usr/local only
	gzip -9n >"$root/usr/share/doc/xsort/changelog.gz" <<-END
		xsort ($deb_version) unstable; urgency=medium

		  * Release $version. CHANGELOG.md has the changes and their upgrade steps.

		 -- $maintainer  $(date -R -d "@$SOURCE_DATE_EPOCH")
	END
	cat >"$root/DEBIAN/control" <<-END
		Package: xsort
		Version: $deb_version
		Architecture: $arch
		Maintainer: $maintainer
		Installed-Size: $(find "$root/usr" -type f -printf '%s\n' | awk '{ kib += int(($1 + 1023) / 1024) } END { print kib }')
		Section: utils
		Priority: optional
		Description: sort, group, join and compare data larger than memory
		 The commands xsort, xagg, xjoin, xdiff and rawcat work on lines, CSV, TSV,
		 JSON Lines and Parquet under a hard cap on resident memory.
	END
	(cd "$root" && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
	find "$root" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	dpkg-deb --build --root-owner-group -Zgzip -z6 "$root" "$dist/xsort_${deb_version}_$arch.deb" >/dev/null
}

mkdir -p "$dist"
rm -f "$dist"/{xsort-*.tar.gz,xsort_*.deb,SHA256SUMS}
add_help "$work/share"
add_manual "$work/share/doc/xsort"
print_licences >"$work/share/doc/xsort/copyright"

for target in "${targets[@]}"; do
	os=${target%/*} arch=${target#*/}
	name=xsort-$version-$os-$arch
	GOOS=$os GOARCH=$arch build "$work/$name/bin"
	cp -R "$work/share" "$work/$name/"
	make_archive "$name"
	[ "$os" != linux ] || make_deb "$work/$name" "$arch"
done
(cd "$dist" && sha256sum -- xsort[-_]* | tee SHA256SUMS)
