#!/bin/bash
# This made the raw files here, and expected.txtar, with the commands of the first release on the PATH.
# Never run it again: a later format gets a directory of its own.
set -eu
ops=count,count:x,nulls:x,sum:x,range:x,mean:x,geomean:x,harmmean:x,var:x,stddev:x,skew:x,kurtosis:x,cov:x:y,pvar:x,pstddev:x,pskew:x
ops+=,pkurtosis:x,pcov:x:y,corr:x:y,min:x,max:day:date,min:name:nocase,max:name:text,first:name,last:x,argmin:x:id,argmax:y:name
ops+=,median:x,p90:x,iqr:x,mad:x,mode:y,distinct:name,list:y,set:y,const:c
keys=(id:num:desc day:date paid:date=%d/%m/%Y x:nulls-first name:text name:nocase name:trim name:natural name:locale=de name:locale=nb name:locale=sr-Latn name:locale=tr:nocase)

expect() { echo "-- $* --"; bash -o pipefail -c "$*"; }

{
	for codec in snappy zstd none; do
		xsort --compress $codec --types y:num --by g,x:num:desc rows.csv -o sorted-$codec.raw
		expect "rawcat sorted-$codec.raw"
	done
	expect 'xagg --by g -a sum:y sorted-zstd.raw'
	expect 'xjoin --on g --first more.csv sorted-none.raw'
	for i in "${!keys[@]}"; do
		xagg --by "${keys[i]}" -a count --partial rows.csv -o key$i.raw
		expect "xagg --by ${keys[i]} -a count key$i.raw | tail -n +2 | sort"
	done
	xsort --by name:locale=nb rows.csv -o collated.raw
	expect 'rawcat --select id collated.raw'
	for order in n V hr k2,2n; do
		xsort -$order lines.txt -o lines-$order.raw
		expect "xsort -m -$order lines-$order.raw"
	done
	xsort --by u.name:text rows.jsonl -o json.raw
	expect 'rawcat json.raw'

	xagg --by g -a $ops --partial rows.csv -o states.raw
	expect "xagg --by g -a $ops states.raw"
	expect "xagg --by g -a $ops --partial states.raw more.csv | xagg --by g -a $ops"
	xagg -a count,median:x --partial rows.csv -o totals.raw
	expect 'xagg -a count,median:x totals.raw more.csv'
	xagg --count --partial lines.txt -o counts.raw
	expect 'xagg --count counts.raw lines.txt'
	xagg --by g -a sum:y,first:u.name --partial rows.jsonl -o json-states.raw
	expect 'xagg --by g -a sum:y,first:u.name json-states.raw'

	for j in 1 2 3; do
		xsort --by y,day --shard $j/3 rows.csv -o shard$j.raw
		xagg --by y -a count,list:id --partial --shard $j/3 rows.csv -o shard-states$j.raw
	done
	expect 'for j in 1 2; do xsort --by y,day -m --part $j/2 shard?.raw | tail -n +2; done'
	expect 'for j in 1 2; do xagg --by y -a count,list:id --part $j/2 shard-states?.raw | tail -n +2; done'

	xsort --by x:num --keep-runs runs rows.csv more.csv > /dev/null
	xagg --by g -a sum:x,median:y --keep-runs state-runs rows.csv more.csv > /dev/null
	expect 'xsort --by x:num -m runs/*.raw'
	expect 'xagg --by g -a sum:x,median:y state-runs/*.raw'
	expect 'rawcat --verify *.raw */*.raw > /dev/null'
} > expected.txtar
