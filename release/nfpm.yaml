# The Debian package, made by build.sh from the files of a Linux archive.
name: xsort
version: ${VERSION}
arch: ${GOARCH}
section: utils
maintainer: The xsort authors
license: MIT
description: |
  sort, group, join and compare data larger than memory
  xsort, xagg, xjoin, xdiff and rawcat work on lines, CSV, TSV and JSON Lines
  under a hard cap on resident memory.
contents:
  - { src: bin/*, dst: /usr/bin/ }
  - { src: share, dst: /usr/share, type: tree }
