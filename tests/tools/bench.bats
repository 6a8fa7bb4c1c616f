load tools

@test "coll-bench checks every collective, type and operator, on two nodes" {
    run --separate-stderr ranks 0,1,0 coll-bench all -d all -o all -b 1000 -e 9000 -f 9 -n 1 -w 0 -r 2 --json
    assert_success
    assert_json '[.ranks, .wrong, (.results | length)]' "[3,0,$((2 * 8 * (3 * 5 + 6) + 1))]"
    assert_json '[.results[].collective] | unique | length' 10
}

@test "coll-bench prints the columns of nccl-tests, and takes its spellings" {
    run ranks 2 coll-bench All_Reduce -b 1k -e 4KiB -f 2 -g 1 -n 2 -w 1 -d half -o MAX -c 1 --shared
    assert_success
    assert_matches '^# +size +count +type +redop +root( +time +algbw +busbw +#wrong){2}$'
    assert_equal "$(awk '!/^#/ {printf "%s,%s,%s,%s,%s,%s ", $1, $2, $3, $4, $9, $13}' <<<"$output")" \
        '1024,512,float16,max,0,0 2048,1024,float16,max,0,0 4096,2048,float16,max,0,0 '
    assert_contains 'Out of bounds values : 0 OK'
}

@test "coll-bench's bandwidths follow from its times" {
    run --separate-stderr ranks 4 coll-bench allreduce allgather broadcast -b 64K -e 64K -n 2 --json
    assert_json '[.results[] | [.size, .count]]' '[[65536,16384],[65536,4096],[65536,16384]]'
    assert_json '[.results[].in_place | .busbw_gbps / .algbw_gbps * 100 | round]' '[150,75,100]'
    assert_json '[.results[].in_place | .algbw_gbps * .time_us * 100 | round] | unique' '[6554]'
}

@test "coll-bench counts a wrong element and fails, unless -c is off" {
    run ranks 2 env "${CORRUPT[@]}" coll-bench -b 8K -e 8K -n 1
    assert_failure
    assert_contains 'Out of bounds values : 2 FAILED'
    run --separate-stderr ranks 2 env "${CORRUPT[@]}" coll-bench -b 8K -e 8K -n 1 -c off --json
    assert_success
    assert_json '[.wrong, .results[0].in_place.wrong]' '[null,null]'
}

@test "coll-bench runs alone, from size 0 and by steps" {
    run coll-bench -b 0 -e 12 -i 2 --json
    assert_json '[.results[].size]' '[0,4,8,12]'
    run coll-bench -b 1M -e 3M -f 1 -n 1 --json
    assert_json '[.results[].size / 1048576]' '[1,2,3]'
    run coll-bench -b 4 -e 16 -f 2 -i 4 --json
    assert_json '[.results[].size]' '[4,8,16]'
}

@test "coll-bench takes values with spaces and line ends" {
    run coll-bench -b ' 1.5 kB' -e $'1536\r' -n $' 3\r' -d $'BF16\r' --json
    assert_json '[.iterations, (.results[] | .size, .type)]' '[3,1536,"bfloat16"]'
}

@test "coll-bench refuses buffers beyond the node's memory" {
    run -1 coll-bench -e 1024G
    assert_contains 'need 2048.0 GiB on this node'
}

@test "coll-bench names a mistake in its command line" {
    while IFS='|' read -r words message; do
        # shellcheck disable=SC2086 # several words
        run -2 coll-bench $words
        assert_contains "$message"
    done <<'END'
-b 1X|-b takes a size
-e -1|-e takes a size
-e nan|-e takes a size
-b 2M -e 1M|is above -e
-f 1.5|-f takes a whole number from 1
-n 5-|-n takes a whole number
-b 5-K|-b takes a size
-g 8|add tasks with srun -n
-n 0|-n takes a whole number from 1
-d float8|choose from int8,
-o xor|choose from sum,
-r 1|-r 1 is not a rank
scan|unknown collective 'scan'
END
}
