#!/usr/bin/env bash
# Builds the last commit for this machine, and tries it as a user would get it: from the Debian package,
# from the archive, and by `go install` from a git URL. It installs only into a temporary folder.
set -euo pipefail
cd "$(dirname "$0")/.."

version=0.0.1
arch=$(go env GOARCH)
module=$(go list -m)
commit=$(git rev-parse HEAD)
sample=$PWD/testdata/sales.csv
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "release/check.sh: $*" >&2
	exit 1
}

# The second build has another path, clock, time zone and umask.
check_reproducible() {
	git clone -q . "$work/first"
	"$work/first/release/build.sh" $version "linux/$arch" >/dev/null
	(umask 077 && git clone -q . "$work/second" && TZ=Asia/Tokyo "$work/second/release/build.sh" $version "linux/$arch" >/dev/null)
	diff "$work"/{first,second}/dist/SHA256SUMS || fail "two builds differ"
}

# Runs the main job, a Parquet sort and a diff with the commands under a prefix, in an empty folder.
check_commands() (
	PATH=$1/bin:/usr/bin:/bin
	cd "$(mktemp -d -p "$work")"
	cp "$sample" sales.csv
	xsort --by region sales.csv | xagg --sorted --by region -a count |
		diff - <(echo region,count && sed 1d sales.csv | cut -d, -f2 | sort | uniq -c | awk '{ print $2 "," $1 }')
	rawcat --types auto sales.csv -o sales.parquet
	xsort --by id:desc sales.parquet -o sorted.parquet
	rawcat --select id --to csv sorted.parquet | diff - <(echo id && sed 1d sales.csv | cut -d, -f1 | sort -nr)
	sed 2d sales.csv >later.csv
	xdiff --on id sales.csv later.csv 2>/dev/null | sed 1d | diff - <(echo "delete,,$(sed -n 2p sales.csv)")
)

check_manual() {
	local doc=$1/share/doc/xsort page link
	while read -r page; do
		for link in $(grep -oP '\]\(\K[^)#:]+(?=[)#])' "$page" || true); do
			[ -e "${page%/*}/$link" ] || fail "${page#"$doc"/} links to $link, which is not shipped"
		done
	done < <(find "$doc" -name '*.md')
	for page in "$1"/share/man/man1/*.1.gz; do
		link=docs/$(basename "$page" .1.gz).md
		zgrep -qF "$link" "$page" && [ -e "$doc/$link" ] || fail "${page##*/} does not lead to the manual"
	done
	grep -q '^==== github.com/klauspost/compress/zstd/internal/xxhash' "$doc/copyright" || fail "a nested licence is missing"
}

check_deb() {
	dpkg-deb -x "$work/first/dist/xsort_${version}_$arch.deb" "$work/deb"
	check_commands "$work/deb/usr"
	check_manual "$work/deb/usr"
	ls "$work"/deb/usr/share/{zsh/vendor-completions/_xsort,doc/xsort/changelog.gz} >/dev/null
}

check_archive() {
	mkdir "$work/local"
	tar -xzf "$work/first/dist/xsort-$version-linux-$arch.tar.gz" --strip-components=1 -C "$work/local"
	check_commands "$work/local"
	check_manual "$work/local"
	ls "$work/local/share/zsh/site-functions/_xsort" >/dev/null
}

check_go_install() {
	(cd "$work" && GOBIN=$work/go/bin GOPRIVATE=$module CGO_ENABLED=0 \
		GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$work/first.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
		go install "$module/cmd/...@$commit")
	check_commands "$work/go"
}

# These are the steps of docs/install.md.
check_checkout() (
	cd "$work/first"
	export GOBIN=$work/installed/bin
	CGO_ENABLED=0 go install ./cmd/...
	HOME=$work/installed PATH=$GOBIN:$PATH
	share=$HOME/.local/share
	mkdir -p "$share/man/man1" "$share/bash-completion/completions"
	for c in xsort xagg xjoin xdiff rawcat; do
		$c --man > "$share/man/man1/$c.1"
		$c --completion bash > "$share/bash-completion/completions/$c"
	done
	grep -q '^.TH XDIFF' "$share/man/man1/xdiff.1"
	bash -c '. "$1" && complete -p xdiff' - "$share/bash-completion/completions/xdiff" >/dev/null
)

check_reproducible
check_checkout
check_deb
check_archive
check_go_install
echo "the release works"
